with order_modifiers as (
    {{ pulled_rows('brink_pos', 'order_modifiers', 'GetOrders', dated_by=('orders', 'order_id')) }}
)

select
    order_modifiers.location_id,
    order_modifiers.order_id,
    order_modifiers.entry_id,
    order_modifiers.modifier_number,
    order_modifiers.parent_modifier_number,
    order_modifiers.modifier_id,
    order_modifiers.item_id,
    order_modifiers.modifier_code_id,
    order_modifiers.modifier_group_id,
    order_modifiers.price,
    order_modifiers.gross_sales,
    order_modifiers.net_sales,
    order_modifiers.is_live,
    order_modifiers.service_date,
    order_modifiers.tenant_id,
    order_modifiers.business_date,
    order_modifiers._etl_source_type,
    order_modifiers._etl_batch_id
from order_modifiers
