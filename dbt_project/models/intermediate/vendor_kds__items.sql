{{ config(enabled='kds__items' in vendor_models()) }}
-- only with: kds_ticket_items

with stations as (
    select
        items._etl_source_type as source_type,
        items.location_id,
        tickets.service_date,
        tickets.order_id,
        items.name as item,
        sum(cast(coalesce(items.quantity, 1) as double precision)) as quantity
    from {{ ref('kds_ticket_items') }} as items
    inner join {{ ref('kds_tickets') }} as tickets
        on items.location_id = tickets.location_id and items.ticket_id = tickets.ticket_id
    where items.voided_at is null and tickets.voided_at is null
    group by
        items._etl_source_type, items.location_id, tickets.service_date, tickets.order_id, items.name,
        tickets.station_id
)

-- Expo shows the same items as the prep stations.
select
    source_type,
    location_id,
    service_date,
    order_id,
    item,
    max(quantity) as quantity
from stations
group by source_type, location_id, service_date, order_id, item
