with vendors as (
    {{ all_vendors('shifts') }}
),

seen as (
    select distinct
        location_id,
        coalesce(job_title, '') as job_title
    from vendors
),

matched as (
    select
        titles.location_id,
        titles.job_title,
        bool_or(
            lower(titles.job_title) = lower(jobs.name)
            or lower(left(titles.job_title, length(jobs.name) - 1)) || '*' = lower(jobs.name)
        ) as is_kitchen
    from seen as titles
    {{ join_kitchen('titles.location_id') }}
    {{ join_kitchen_setting('job', 'jobs', 'true') }}
    group by titles.location_id, titles.job_title
),

-- A list of jobs that fits no title says nothing, and must not empty the kitchen.
titles as (
    select
        location_id,
        job_title,
        case when max(case when is_kitchen then 1 end) over () = 1 then is_kitchen end as is_kitchen
    from matched
),

timed as (
    select
        vendors.*,
        {{ seconds_between('vendors.clocked_in_at', 'vendors.clocked_out_at') }} as seconds,
        {{ local_time('vendors.clocked_out_at') }} as clocked_out_at_local,
        coalesce(calendar_location.day_start_minutes, calendar_tenant.day_start_minutes) * 60
        + {{ seconds_between(local_time('vendors.clocked_in_at'), 'cast(vendors.service_date + 1 as timestamp)') }}
            as seconds_left,
        coalesce(calendar_location.day_start_minutes, calendar_tenant.day_start_minutes) as day_start_minutes
    from vendors
    {{ join_calendar('vendors.location_id') }}
)

select
    timed.source_type,
    timed.location_id,
    timed.service_date,
    timed.shift_id,
    timed.job_title,
    titles.is_kitchen,
    timed.clocked_in_at,
    timed.clocked_out_at,
    timed.is_auto_clock_out,
    timed.seconds is not null and timed.seconds <= 16 * 3600 and not coalesce(
        timed.is_auto_clock_out,
        -- Where an export does not say, the POS still ends forgotten shifts just as the day turns.
        extract(hour from timed.clocked_out_at_local) * 60 + extract(minute from timed.clocked_out_at_local)
        = timed.day_start_minutes
    ) as is_end_known,
    timed.seconds_left <= 3 * 3600 and coalesce(timed.seconds >= timed.seconds_left, true) as is_early_start,
    timed.payable_hours
from timed
inner join titles on timed.location_id = titles.location_id and coalesce(timed.job_title, '') = titles.job_title
