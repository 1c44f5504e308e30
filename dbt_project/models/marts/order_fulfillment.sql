with matched as (
    select
        orders.source_type,
        orders.location_id,
        orders.service_date,
        orders.order_key,
        tickets.source_type as kitchen_source_type,
        tickets.station,
        tickets.is_expo,
        tickets.fired_at,
        tickets.bumped_at,
        row_number() over (
            partition by orders.source_type, orders.location_id, orders.service_date, orders.order_key
            order by tickets.bumped_at desc nulls last, tickets.is_expo desc, tickets.station asc
        ) as place_from_last,
        row_number() over (
            partition by orders.source_type, orders.location_id, orders.service_date, orders.order_key
            order by tickets.is_expo asc, tickets.bumped_at desc nulls last, tickets.station asc
        ) as prep_place_from_last
    from {{ tickets_with_orders() }}
),

kitchen as (
    select
        source_type,
        location_id,
        service_date,
        order_key,
        max(kitchen_source_type) as kitchen_source_type,
        count(*) as tickets,
        count(*) - count(bumped_at) as open_tickets,
        min(fired_at) as first_fired_at,
        max(bumped_at) as last_bumped_at,
        max(case when place_from_last = 1 and bumped_at is not null then station end) as last_station,
        max(
            case when prep_place_from_last = 1 and bumped_at is not null and not is_expo then station end
        ) as last_prep_station
    from matched
    group by source_type, location_id, service_date, order_key
),

orders as (
    select
        orders.*,
        {{ local_time('orders.opened_at') }} as opened_at_local
    from {{ ref('pos_orders') }} as orders
    {{ join_calendar('orders.location_id') }}
)

select
    orders.source_type,
    orders.location_id,
    orders.service_date,
    orders.order_key,
    orders.order_id,
    orders.channel,
    orders.opened_at,
    orders.opened_at_local,
    cast({{ daypart('orders.opened_at_local') }} as varchar(64)) as daypart,
    orders.net_sales,
    orders.is_empty,
    kitchen.kitchen_source_type,
    coalesce(kitchen.tickets, 0) as tickets,
    coalesce(kitchen.open_tickets, 0) as open_tickets,
    kitchen.first_fired_at,
    kitchen.last_bumped_at,
    {{ seconds_between('kitchen.first_fired_at', 'kitchen.last_bumped_at') }} as kitchen_seconds,
    kitchen.last_station,
    kitchen.last_prep_station
from orders
left join kitchen
    on orders.source_type = kitchen.source_type
        and orders.location_id = kitchen.location_id
        and orders.service_date = kitchen.service_date
        and orders.order_key = kitchen.order_key
