select
    cast('brink_pos' as varchar(32)) as source_type,
    orders.location_id,
    orders.service_date,
    orders.order_id as order_key,
    orders.order_id,
    false as id_repeats_daily,
    cast(null as timestamp) as id_held_from,
    cast(null as timestamp) as id_held_until,
    coalesce(destinations.name, 'Destination ' || orders.destination_id) as channel,
    orders.opened_at,
    orders.net_sales,
    orders.tax,
    orders.is_empty,
    not coalesce(orders.is_empty, false) as is_counted
from {{ ref('brink_orders') }} as orders
left join {{ ref('brink_names') }} as destinations
    on orders.location_id = destinations.location_id
        and orders.destination_id = destinations.id
        and destinations.kind = 'destination'
