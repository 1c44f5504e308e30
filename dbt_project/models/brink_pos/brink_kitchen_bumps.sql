select
    kitchen_bumps.location_id,
    kitchen_bumps.order_id,
    kitchen_bumps.send_number,
    kitchen_bumps.kitchen_queue_id,
    kitchen_bumps.sent_at,
    kitchen_bumps.bumped_at,
    {{ seconds_between('kitchen_bumps.sent_at', 'kitchen_bumps.bumped_at') }} as ticket_seconds,
    kitchen_bumps.business_date as service_date,
    kitchen_bumps.tenant_id,
    kitchen_bumps.business_date,
    kitchen_bumps._etl_source_type,
    kitchen_bumps._etl_batch_id
from {{ source('brink_pos', 'kitchen_bumps') }} as kitchen_bumps
{{ join_latest_pull('kitchen_bumps', 'GetOrderBumpTimes') }}
