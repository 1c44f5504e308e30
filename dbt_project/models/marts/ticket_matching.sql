with matches as (
    select
        tickets.source_type,
        tickets.location_id,
        tickets.service_date,
        count(orders.order_id) as orders
    from {{ tickets_with_orders() }}
    group by tickets.source_type, tickets.location_id, tickets.service_date, tickets.ticket_id
)

select
    source_type,
    location_id,
    service_date,
    count(*) as tickets,
    count(case when orders = 0 then 1 end) as unmatched_tickets
from matches
group by source_type, location_id, service_date
