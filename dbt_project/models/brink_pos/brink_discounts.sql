select
    discounts.location_id,
    discounts.order_id,
    discounts.kind,
    discounts.line_id,
    discounts.definition_id,
    discounts.amount,
    discounts.is_live,
    discounts.business_date as service_date,
    discounts.tenant_id,
    discounts.business_date,
    discounts._etl_source_type,
    discounts._etl_batch_id
from {{ source('brink_pos', 'discounts') }} as discounts
{{ join_latest_pull('discounts', 'GetOrders') }}
