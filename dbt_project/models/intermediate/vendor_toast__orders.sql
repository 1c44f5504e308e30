select
    cast('file_drop' as varchar(32)) as source_type,
    location_id,
    service_date,
    row_id as order_key,
    order_number as order_id,
    true as id_repeats_daily,
    case
        when row_number() over (partition by location_id, service_date, order_number order by opened_at, row_id) > 1
            then opened_at
    end as id_held_from,
    lead(opened_at) over (
        partition by location_id, service_date, order_number order by opened_at, row_id
    ) as id_held_until,
    dining_option as channel,
    opened_at,
    case when is_voided then 0 else net_sales end as net_sales,
    case when is_voided then 0 else tax end as tax,
    is_voided or order_number is null as is_empty,
    not coalesce(is_voided, false) and order_number is not null as is_counted
from {{ ref('toast_orders') }}
