with discounts as (
    {{ pulled_rows('brink_pos', 'discounts', 'GetOrders', dated_by=('orders', 'order_id')) }}
)

select
    discounts.location_id,
    discounts.order_id,
    discounts.kind,
    discounts.line_id,
    discounts.definition_id,
    discounts.amount,
    discounts.is_live,
    discounts.service_date,
    discounts.tenant_id,
    discounts.business_date,
    discounts._etl_source_type,
    discounts._etl_batch_id
from discounts
