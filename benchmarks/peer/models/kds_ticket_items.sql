select
    i.location_id, i.id::varchar as ticket_item_id, i.ticket_id::varchar as ticket_id, menu_item_id, name, quantity,
    unit_price::decimal(15, 2) as unit_price, note, done_at::timestamp as done_at, i.voided_at::timestamp as voided_at,
    t.service_date
from kds.ticket_items as i
left join {{ ref('kds_tickets') }} as t on i.location_id = t.location_id and i.ticket_id::varchar = t.ticket_id
