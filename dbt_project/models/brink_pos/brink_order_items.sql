with order_items as (
    {{ pulled_rows('brink_pos', 'order_items', 'GetOrders', dated_by=('orders', 'order_id')) }}
)

select
    order_items.location_id,
    order_items.order_id,
    order_items.entry_id,
    order_items.parent_entry_id,
    order_items.item_id,
    order_items.description,
    order_items.is_gift_card,
    order_items.split_denominator,
    order_items.price,
    order_items.gross_sales,
    order_items.net_sales,
    order_items.is_voided,
    order_items.is_deleted,
    order_items.is_cleared,
    not order_items.is_voided and not order_items.is_deleted and not order_items.is_cleared as is_live,
    order_items.service_date,
    order_items.tenant_id,
    order_items.business_date,
    order_items._etl_source_type,
    order_items._etl_batch_id
from order_items
