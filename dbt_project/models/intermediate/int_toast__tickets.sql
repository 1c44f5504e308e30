select
    cast('file_drop' as varchar(32)) as source_type,
    location_id,
    service_date,
    row_id as ticket_id,
    check_number as order_id,
    true as id_repeats_daily,
    coalesce(
        station, case when expediter_level > 1 then 'Expo ' || cast(expediter_level as varchar(20)) end, 'Expo'
    ) as station,
    station is null or expediter_level is not null as is_expo,
    cast(null as varchar(256)) as channel,
    fired_at,
    coalesce({{ add_seconds('fired_at', 'ticket_seconds') }}, fulfilled_at) as bumped_at,
    ticket_seconds,
    cast(null as integer) as target_seconds,
    false as is_voided
from {{ ref('toast_kitchen_timings') }}
