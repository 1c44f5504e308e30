with orders as (
    {{ all_vendors('orders') }}
)

select
    source_type,
    location_id,
    service_date,
    order_key,
    order_id,
    channel,
    opened_at,
    net_sales,
    is_empty,
    id_repeats_daily,
    id_held_from,
    id_held_until
from orders
where order_key is not null
