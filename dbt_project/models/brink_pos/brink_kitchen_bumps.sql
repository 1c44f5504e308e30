with kitchen_bumps as (
    {{ pulled_rows('brink_pos', 'kitchen_bumps', 'GetOrderBumpTimes', dated_by=('orders', 'order_id')) }}
)

select
    kitchen_bumps.location_id,
    kitchen_bumps.order_id,
    kitchen_bumps.send_number,
    kitchen_bumps.kitchen_queue_id,
    kitchen_bumps.sent_at,
    kitchen_bumps.bumped_at,
    {{ seconds_between('kitchen_bumps.sent_at', 'kitchen_bumps.bumped_at') }} as ticket_seconds,
    kitchen_bumps.service_date,
    kitchen_bumps.tenant_id,
    kitchen_bumps.business_date,
    kitchen_bumps._etl_source_type,
    kitchen_bumps._etl_batch_id
from kitchen_bumps
