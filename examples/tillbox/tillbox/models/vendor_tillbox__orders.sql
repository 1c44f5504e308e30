select
    _etl_source_type as source_type,
    location_id,
    service_date,
    order_id as order_key,
    order_id,
    false as id_repeats_daily,
    cast(null as timestamp) as id_held_from,
    cast(null as timestamp) as id_held_until,
    cast(null as varchar(256)) as channel,
    opened_at,
    net_sales,
    cast(null as decimal(18, 2)) as tax,
    false as is_empty,
    net_sales >= 0 as is_counted
from {{ ref('tillbox_orders') }}
