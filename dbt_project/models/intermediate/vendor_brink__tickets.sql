select
    cast('brink_pos' as varchar(32)) as source_type,
    bumps.location_id,
    bumps.service_date,
    bumps.order_id || '-' || cast(bumps.send_number as varchar(16)) || '-' || bumps.kitchen_queue_id as ticket_id,
    bumps.order_id,
    false as id_repeats_daily,
    coalesce(queues.name, 'Queue ' || bumps.kitchen_queue_id) as station,
    -- Brink does not say which queue is the expediter's.
    {{ is_named_expo('queues.name') }} as is_expo,
    orders.channel,
    bumps.sent_at as fired_at,
    bumps.bumped_at,
    bumps.ticket_seconds,
    cast(null as integer) as target_seconds,
    -- A voided order is bumped to clear the screen.
    coalesce(orders.is_empty, false) as is_voided
from {{ ref('brink_kitchen_bumps') }} as bumps
left join {{ ref('brink_names') }} as queues
    on bumps.location_id = queues.location_id
        and bumps.kitchen_queue_id = queues.id
        and queues.kind = 'kitchen_queue'
left join {{ ref('vendor_brink__orders') }} as orders
    on bumps.location_id = orders.location_id
        and bumps.service_date = orders.service_date
        and bumps.order_id = orders.order_id
