with items as (
    {{ export_current_rows('square_items') }}
)

select
    items.location_id,
    items.service_date,
    items._row_id as row_id,
    items.transaction_id,
    items.occurred_at,
    items.event_type,
    items.category,
    items.item,
    items.price_point,
    items.sku,
    items.modifiers,
    items.dining_option,
    items.quantity,
    items.gross_sales,
    items.discount,
    items.net_sales,
    items.tax,
    coalesce(right(items.item, 8) = '(Voided)', false) as is_voided,
    items._file_name as file_name,
    items._file_line as file_line,
    items.tenant_id,
    items.business_date,
    items._etl_source_type,
    items._etl_batch_id
from items
