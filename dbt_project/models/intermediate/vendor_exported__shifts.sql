select
    cast('file_drop' as varchar(32)) as source_type,
    location_id,
    service_date,
    row_id as shift_id,
    job_title,
    clocked_in_at,
    coalesce(
        clocked_out_at,
        -- Toast leaves out the end only while a shift goes on. Other exports may give its hours and never its end.
        case
            when contract <> 'toast_time_entries'
                then {{ add_seconds('clocked_in_at', 'cast(coalesce(total_hours, payable_hours) * 3600 as bigint)') }}
        end
    ) as clocked_out_at,
    is_auto_clock_out,
    cast(coalesce(
        payable_hours,
        coalesce(total_hours, {{ seconds_between('clocked_in_at', 'clocked_out_at') }} / 3600.0)
        - coalesce(unpaid_break_hours, 0)
    ) as decimal(18, 4)) as payable_hours
from {{ ref('exported_shifts') }}
