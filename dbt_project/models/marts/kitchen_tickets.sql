with kds as (
    select
        cast('kds_cdc' as varchar(32)) as source_type,
        tickets.location_id,
        tickets.service_date,
        tickets.ticket_id,
        tickets.order_id,
        cast(coalesce(stations.name, 'Station ' || tickets.station_id, 'No station') as varchar(1024)) as station,
        coalesce(lower(stations.kind) = 'expo', false) as is_expo,
        tickets.channel,
        tickets.fired_at,
        tickets.bumped_at,
        tickets.ticket_seconds,
        stations.target_seconds
    from {{ ref('kds_tickets') }} as tickets
    left join {{ ref('kds_stations') }} as stations
        on tickets.location_id = stations.location_id and tickets.station_id = stations.station_id
    where tickets.status <> 'voided'
),

toast as (
    select
        cast('file_drop' as varchar(32)) as source_type,
        location_id,
        service_date,
        cast(row_id as varchar(256)) as ticket_id,
        check_number as order_id,
        cast(coalesce(
            station, case when expediter_level > 1 then 'Expo ' || cast(expediter_level as varchar(20)) end, 'Expo'
        ) as varchar(1024)) as station,
        station is null or expediter_level is not null as is_expo,
        cast(null as varchar(256)) as channel,
        fired_at,
        coalesce({{ add_seconds('fired_at', 'ticket_seconds') }}, fulfilled_at) as bumped_at,
        ticket_seconds,
        cast(null as integer) as target_seconds
    from {{ ref('toast_kitchen_timings') }}
),

tickets as (
    select * from kds
    union all
    select * from toast
)

select
    tickets.source_type,
    tickets.location_id,
    tickets.service_date,
    tickets.ticket_id,
    tickets.order_id,
    tickets.station,
    tickets.is_expo,
    tickets.channel,
    tickets.fired_at,
    {{ local_time('tickets.fired_at') }} as fired_at_local,
    tickets.bumped_at,
    tickets.ticket_seconds,
    tickets.target_seconds,
    tickets.ticket_seconds > tickets.target_seconds as is_late
from tickets
{{ join_calendar('tickets.location_id') }}
