select
    cast('file_drop' as varchar(32)) as source_type,
    location_id,
    service_date,
    min(row_id) as order_key,
    max(order_id) as order_id,
    true as id_repeats_daily,
    cast(null as timestamp) as id_held_from,
    cast(null as timestamp) as id_held_until,
    max(channel) as channel,
    min(opened_at) as opened_at,
    sum(case when is_voided then 0 else net_sales end) as net_sales,
    sum(case when is_voided then 0 else tax end) as tax,
    bool_and(is_voided) as is_empty,
    bool_or(not is_voided and not is_refund) as is_counted
from {{ ref('exported_orders') }}
group by location_id, service_date, contract, coalesce(order_id, row_id)
