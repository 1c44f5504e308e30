with tickets as (
    {{ cdc_current_rows('tickets', key=['location_id', 'id'], columns=[
        'order_id', 'send_number', 'station_id', 'channel',
        'fired_at', 'started_at', 'bumped_at', 'voided_at', 'recall_count'
    ]) }}
)

select
    tickets.location_id,
    tickets.id as ticket_id,
    tickets.order_id,
    tickets.send_number,
    tickets.station_id,
    tickets.channel,
    tickets.fired_at,
    tickets.started_at,
    tickets.bumped_at,
    tickets.voided_at,
    tickets.recall_count,
    {{ service_date('tickets.fired_at') }} as service_date,
    case
        when tickets.voided_at is not null then 'voided'
        when tickets.bumped_at is not null then 'done'
        when tickets.started_at is not null then 'started'
        else 'open'
    end as status,
    case
        when tickets.voided_at is null then {{ seconds_between('tickets.fired_at', 'tickets.bumped_at') }}
    end as ticket_seconds,
    tickets.tenant_id,
    tickets.business_date,
    tickets._etl_source_type,
    tickets._etl_batch_id
from tickets
{{ join_calendar('tickets.location_id') }}
