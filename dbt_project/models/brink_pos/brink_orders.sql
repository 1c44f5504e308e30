with orders as (
    {{ pulled_rows('brink_pos', 'orders', 'GetOrders', dated_by=('orders', 'order_id')) }}
)

select
    orders.location_id,
    orders.order_id,
    orders.order_number,
    orders.destination_id,
    orders.terminal_id,
    orders.opened_at,
    orders.first_sent_at,
    orders.closed_at,
    orders.modified_at,
    orders.is_closed,
    orders.is_refund,
    orders.is_empty,
    orders.gross_sales,
    orders.net_sales,
    orders.subtotal,
    orders.tax,
    orders.total,
    orders.service_date,
    orders.tenant_id,
    orders.business_date,
    orders._etl_source_type,
    orders._etl_batch_id
from orders
