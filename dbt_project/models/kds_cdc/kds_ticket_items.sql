with items as (
    {{ cdc_current_rows('ticket_items', key=['location_id', 'id'], columns=[
        'ticket_id', 'menu_item_id', 'name', 'quantity', 'unit_price', 'note', 'done_at', 'voided_at'
    ]) }}
)

select
    items.location_id,
    items.id as ticket_item_id,
    items.ticket_id,
    items.menu_item_id,
    items.name,
    items.quantity,
    items.unit_price,
    items.note,
    items.done_at,
    items.voided_at,
    tickets.service_date,
    items.tenant_id,
    items.business_date,
    items._etl_source_type,
    items._etl_batch_id
from items
left join {{ ref('kds_tickets') }} as tickets
    on items.location_id = tickets.location_id and items.ticket_id = tickets.ticket_id
