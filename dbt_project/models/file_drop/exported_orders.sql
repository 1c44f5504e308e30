with orders as (
    {{ export_current_rows('shaped_orders') }}
)

select
    orders.location_id,
    orders.service_date,
    orders._row_id as row_id,
    orders.contract,
    orders.order_id,
    orders.occurred_at as opened_at,
    orders.channel,
    orders.net_sales,
    orders.tax,
    coalesce(orders.is_voided, false) as is_voided,
    coalesce(orders.is_refund, orders.net_sales < 0) as is_refund,
    orders._file_name as file_name,
    orders._file_line as file_line,
    orders.tenant_id,
    orders.business_date,
    orders._etl_source_type,
    orders._etl_batch_id
from orders
