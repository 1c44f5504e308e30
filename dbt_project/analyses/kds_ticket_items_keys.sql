{{ cdc_changed_keys('ticket_items', ['location_id', 'id']) }}
union all
-- An item has its ticket's service date, so a ticket touches its items.
select
    items.location_id,
    items.id
from {{ source('kds_cdc', 'ticket_items') }} as items
where
    exists (
        select 1
        from ({{ cdc_changed_keys('tickets', ['location_id', 'id']) }}) as tickets
        where tickets.location_id = items.location_id and tickets.id = items.ticket_id
    )
