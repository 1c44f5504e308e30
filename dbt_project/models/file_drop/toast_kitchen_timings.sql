with timings as (
    {{ export_current_rows('toast_kitchen_timings') }}
)

select
    timings.location_id,
    timings.service_date,
    timings._row_id as row_id,
    timings.check_number,
    timings.station,
    timings.expediter_level,
    -- The loader takes the hour that occurs twice in autumn as the first. The duration shows when it was the second.
    case
        when
            {{ local_time(hour_later('timings.fired_at')) }} = {{ local_time('timings.fired_at') }}
            and {{ seconds_between('timings.fired_at', 'timings.fulfilled_at') }} - timings.ticket_seconds > 1800
            then {{ hour_later('timings.fired_at') }}
        else timings.fired_at
    end as fired_at,
    case
        when
            {{ local_time(hour_later('timings.fulfilled_at')) }} = {{ local_time('timings.fulfilled_at') }}
            and {{ add_seconds('timings.fired_at', 'timings.ticket_seconds - 1800') }} > timings.fulfilled_at
            then {{ hour_later('timings.fulfilled_at') }}
        else timings.fulfilled_at
    end as fulfilled_at,
    timings.ticket_seconds,
    timings._file_name as file_name,
    timings._file_line as file_line,
    timings.tenant_id,
    timings.business_date,
    timings._etl_source_type,
    timings._etl_batch_id
from timings
{{ join_calendar('timings.location_id') }}
