select
    _etl_source_type as source_type,
    location_id,
    service_date,
    transaction_id as order_id,
    item,
    coalesce(quantity, 1) as quantity
from {{ ref('square_items') }}
where not is_voided and coalesce(quantity, 1) > 0
