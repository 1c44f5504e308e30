select
    cast('file_drop' as varchar(32)) as source_type,
    location_id,
    service_date,
    row_id as ticket_id,
    order_id,
    true as id_repeats_daily,
    coalesce(station, case when is_expo then 'Expo' else 'Kitchen' end) as station,
    is_expo,
    channel,
    fired_at,
    coalesce({{ add_seconds('fired_at', 'ticket_seconds') }}, bumped_at) as bumped_at,
    case
        when ticket_seconds is null then {{ seconds_between('fired_at', 'bumped_at') }}
        when ticket_seconds >= 0 then ticket_seconds
    end as ticket_seconds,
    target_seconds,
    is_voided
from {{ ref('exported_tickets') }}
