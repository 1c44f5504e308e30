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
        -- A bump too far off to be timed would make its station the last of the order.
        case
            when tickets.ticket_seconds is null and tickets.bumped_at > tickets.fired_at then null
            else tickets.bumped_at
        end as bumped_at,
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

brink as (
    select
        cast('brink_pos' as varchar(32)) as source_type,
        bumps.location_id,
        bumps.service_date,
        cast(
            bumps.order_id || '-' || cast(bumps.send_number as varchar(16)) || '-' || bumps.kitchen_queue_id
            as varchar(256)
        ) as ticket_id,
        bumps.order_id,
        cast(coalesce(queues.name, 'Queue ' || bumps.kitchen_queue_id) as varchar(1024)) as station,
        -- Brink does not say which queue is the expediter's.
        coalesce(lower(queues.name) like '%expo%' or lower(queues.name) like '%expedit%', false) as is_expo,
        cast(coalesce(destinations.name, 'Destination ' || orders.destination_id) as varchar(256)) as channel,
        bumps.sent_at as fired_at,
        bumps.bumped_at,
        bumps.ticket_seconds,
        cast(null as integer) as target_seconds
    from {{ ref('brink_kitchen_bumps') }} as bumps
    left join {{ ref('brink_names') }} as queues
        on bumps.location_id = queues.location_id
            and bumps.kitchen_queue_id = queues.id
            and queues.kind = 'kitchen_queue'
    left join {{ ref('brink_orders') }} as orders
        on bumps.location_id = orders.location_id
            and bumps.service_date = orders.service_date
            and bumps.order_id = orders.order_id
    left join {{ ref('brink_names') }} as destinations
        on orders.location_id = destinations.location_id
            and orders.destination_id = destinations.id
            and destinations.kind = 'destination'
    -- A voided order is bumped to clear the screen.
    where not coalesce(orders.is_empty, false)
),

-- An order that the KDS knows counts once, with the KDS's tickets.
real_tickets as (
    select * from kds
    union all
    select brink.*
    from brink
    left join {{ ref('kds_tickets') }} as known
        on brink.location_id = known.location_id and brink.order_id = known.order_id
    where known.order_id is null
    union all
    select toast.*
    from toast
    left join {{ ref('kds_tickets') }} as known
        on toast.location_id = known.location_id
            and toast.order_id = known.order_id
            and toast.service_date = known.service_date
    where known.order_id is null
),

-- From the tables, since a second use of real_tickets would keep a query's filters from reaching them.
real_locations as (
    select location_id from {{ ref('kds_tickets') }}
    union
    select location_id from {{ ref('brink_kitchen_bumps') }}
    union
    select location_id from {{ ref('toast_kitchen_timings') }}
),

anywhere as (
    select count(*) > 0 as has_real_tickets from real_locations
),

synthetic as (
    select
        cast('synthetic_kds' as varchar(32)) as source_type,
        simulated.location_id,
        simulated.business_date as service_date,
        simulated.ticket_id,
        simulated.order_id,
        simulated.station,
        simulated.is_expo,
        simulated.channel,
        simulated.fired_at,
        simulated.bumped_at,
        {{ seconds_between('simulated.fired_at', 'simulated.bumped_at') }} as ticket_seconds,
        simulated.target_seconds
    from {{ source('synthetic_kds', 'tickets') }} as simulated
    cross join anywhere
    left join real_locations on simulated.location_id = real_locations.location_id
    where real_locations.location_id is null and not (simulated.is_placeholder_location and anywhere.has_real_tickets)
),

tickets as (
    select * from real_tickets
    union all
    select * from synthetic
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
