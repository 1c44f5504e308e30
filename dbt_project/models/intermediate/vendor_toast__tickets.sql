with channels as (
    select
        location_id,
        service_date,
        order_number,
        min(dining_option) as channel
    from {{ ref('toast_orders') }}
    where dining_option is not null
    group by location_id, service_date, order_number
    having min(dining_option) = max(dining_option)
)

select
    cast('file_drop' as varchar(32)) as source_type,
    timings.location_id,
    timings.service_date,
    timings.row_id as ticket_id,
    timings.check_number as order_id,
    true as id_repeats_daily,
    coalesce(
        timings.station,
        case when timings.expediter_level > 1 then 'Expo ' || cast(timings.expediter_level as varchar(20)) end,
        'Expo'
    ) as station,
    timings.station is null or timings.expediter_level is not null as is_expo,
    channels.channel,
    timings.fired_at,
    coalesce({{ add_seconds('timings.fired_at', 'timings.ticket_seconds') }}, timings.fulfilled_at) as bumped_at,
    timings.ticket_seconds,
    cast(null as integer) as target_seconds,
    false as is_voided
from {{ ref('toast_kitchen_timings') }} as timings
left join channels
    on timings.location_id = channels.location_id
        and timings.service_date = channels.service_date
        and timings.check_number = channels.order_number
