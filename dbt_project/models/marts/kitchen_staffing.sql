with tickets as (
    select
        location_id,
        service_date,
        {{ quarter_hour('fired_at') }} as quarter_hour,
        min(source_type) as source_type,
        max(fired_at) as last_fired_at,
        count(*) as tickets,
        {{ percentile('ticket_seconds', 0.5) }} as p50_seconds
    from {{ ref('kitchen_tickets') }}
    where source_type <> 'synthetic_kds' and service_date is not null
    group by location_id, service_date, {{ quarter_hour('fired_at') }}
),

last_tickets as (
    select
        location_id,
        service_date,
        max(last_fired_at) as fired_at
    from tickets
    group by location_id, service_date
),

days as (
    select
        location_id,
        service_date,
        min(source_type) as source_type,
        bool_or(is_kitchen is not null) as has_jobs,
        not bool_and(is_early_start) as is_known,
        max(case when is_end_known then clocked_out_at end) as last_out_at,
        avg(cast(case
            when is_end_known and clocked_out_at > clocked_in_at
                then {{ seconds_between('clocked_in_at', 'clocked_out_at') }}
        end as double precision)) as usual_seconds
    from {{ ref('labor_shifts') }}
    group by location_id, service_date
),

guessed as (
    select
        shifts.*,
        {{ add_seconds('shifts.clocked_in_at', 'cast(coalesce(days.usual_seconds, 8 * 3600) as bigint)') }}
            as usual_end_at,
        greatest(days.last_out_at, last_tickets.fired_at) as closed_at,
        {{ local_time('shifts.clocked_in_at') }} as clocked_in_at_local
    from {{ ref('labor_shifts') }} as shifts
    inner join days on shifts.location_id = days.location_id and shifts.service_date = days.service_date
    left join last_tickets
        on shifts.location_id = last_tickets.location_id and shifts.service_date = last_tickets.service_date
    {{ join_calendar('shifts.location_id') }}
),

-- Someone who never clocked out stays for a usual shift, and no longer than the day's last sign of life.
-- If nothing followed their clock-in, they stay until midnight at most.
stays as (
    select
        location_id,
        is_kitchen,
        is_end_known,
        clocked_in_at as came_at,
        case
            when is_end_known then clocked_out_at
            when closed_at > clocked_in_at then least(usual_end_at, clocked_out_at, closed_at)
            else least(usual_end_at, clocked_out_at, {{ add_seconds(
                'clocked_in_at', seconds_between('clocked_in_at_local', 'cast(service_date + 1 as timestamp)')
            ) }})
        end as left_at
    from guessed
),

slices as (
    select
        stays.*,
        {{ add_seconds(quarter_hour('stays.came_at'), '900 * steps.n') }} as quarter_hour
    from stays
    inner join {{ numbers(2) }} as steps
        on 900 * steps.n < {{ seconds_between(quarter_hour('stays.came_at'), 'stays.left_at') }}
    where stays.left_at > stays.came_at
),

shares as (
    select
        slices.location_id,
        {{ service_date('slices.quarter_hour') }} as service_date,
        slices.quarter_hour,
        slices.is_kitchen,
        slices.is_end_known,
        cast({{ seconds_between(
            'greatest(slices.came_at, slices.quarter_hour)',
            'least(slices.left_at, ' ~ add_seconds('slices.quarter_hour', 900) ~ ')'
        ) }} as double precision) / 900 as share
    from slices
    {{ join_calendar('slices.location_id') }}
),

parts as (
    select
        cast(null as varchar(32)) as source_type,
        location_id,
        service_date,
        quarter_hour,
        share as staff,
        case when is_kitchen then share end as kitchen_staff,
        case when not is_end_known then share end as estimated_staff,
        0 as tickets,
        cast(null as double precision) as p50_seconds
    from shares
    union all
    select
        source_type,
        location_id,
        service_date,
        quarter_hour,
        0 as staff,
        0 as kitchen_staff,
        0 as estimated_staff,
        tickets,
        p50_seconds
    from tickets
),

quarters as (
    select
        coalesce(days.source_type, min(parts.source_type)) as source_type,
        parts.location_id,
        parts.service_date,
        parts.quarter_hour,
        case when days.has_jobs then coalesce(sum(parts.kitchen_staff), 0) end as kitchen_staff,
        case when days.has_jobs is not null then sum(parts.staff) end as staff,
        case when days.has_jobs is not null then coalesce(sum(parts.estimated_staff), 0) end as estimated_staff,
        cast(sum(parts.tickets) as bigint) as tickets,
        max(parts.p50_seconds) as p50_seconds
    from parts
    left join days on parts.location_id = days.location_id and parts.service_date = days.service_date and days.is_known
    group by days.source_type, days.has_jobs, parts.location_id, parts.service_date, parts.quarter_hour
)

select
    quarters.source_type,
    quarters.location_id,
    quarters.service_date,
    quarters.quarter_hour,
    {{ local_time('quarters.quarter_hour') }} as quarter_hour_local,
    quarters.kitchen_staff,
    quarters.staff,
    quarters.estimated_staff,
    quarters.tickets,
    quarters.p50_seconds
from quarters
{{ join_calendar('quarters.location_id') }}
-- A night shift that runs into a day with no file does not say who else was there.
where quarters.source_type is not null
