with changes as (
    {{ cdc_changes('tickets', key=['location_id', 'id'], columns=[
        'order_id', 'send_number', 'station_id', 'channel',
        'fired_at', 'started_at', 'bumped_at', 'voided_at', 'recall_count'
    ]) }}
),

versions as (
    select
        changes.*,
        coalesce(changes._cdc_committed_at, changes._cdc_seen_at) as changed_at,
        cast(row_number() over (
            partition by changes.id, changes.location_id order by changes._cdc_order, changes._cdc_arrival
        ) as integer) as version
    from changes
)

select
    versions.location_id,
    versions.id as ticket_id,
    versions.version,
    versions._cdc_op = 'd' as is_deleted,
    versions.changed_at,
    versions.order_id,
    versions.send_number,
    versions.station_id,
    versions.channel,
    versions.fired_at,
    versions.started_at,
    versions.bumped_at,
    versions.voided_at,
    versions.recall_count,
    {{ service_date('versions.changed_at') }} as service_date,
    versions.tenant_id,
    versions.business_date,
    versions._etl_source_type,
    versions._etl_batch_id
from versions
{{ join_calendar('versions.location_id') }}
