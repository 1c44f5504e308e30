with orders as (
    {{ export_current_rows('toast_orders') }}
)

select
    orders.location_id,
    orders.service_date,
    orders._row_id as row_id,
    orders.order_number,
    orders.opened_at,
    orders.closed_at,
    orders.guests,
    orders.revenue_center,
    orders.dining_option,
    orders.discount,
    orders.net_sales,
    orders.tax,
    orders.tip,
    orders.gratuity,
    coalesce(orders.is_voided, false) as is_voided,
    orders._file_name as file_name,
    orders._file_line as file_line,
    orders.tenant_id,
    orders.business_date,
    orders._etl_source_type,
    orders._etl_batch_id
from orders
