select
    cast('file_drop' as varchar(32)) as source_type,
    location_id,
    service_date,
    transaction_id as order_key,
    transaction_id as order_id,
    true as id_repeats_daily,
    cast(null as timestamp) as id_held_from,
    cast(null as timestamp) as id_held_until,
    max(dining_option) as channel,
    min(occurred_at) as opened_at,
    sum(net_sales) as net_sales,
    sum(tax) as tax,
    bool_and(is_voided) as is_empty,
    transaction_id is not null and bool_or(not is_voided and lower(coalesce(event_type, '')) <> 'refund') as is_counted
from {{ ref('square_items') }}
group by location_id, service_date, transaction_id
