select
    items._etl_source_type as source_type,
    items.location_id,
    items.service_date,
    items.order_id,
    coalesce(menu.name, items.description) as item,
    1 as quantity
from {{ ref('brink_order_items') }} as items
left join {{ ref('brink_names') }} as menu
    on items.location_id = menu.location_id and items.item_id = menu.id and menu.kind = 'item'
where items.is_live and not items.is_gift_card
