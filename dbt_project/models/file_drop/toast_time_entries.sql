select
    shifts.location_id,
    shifts.service_date,
    shifts.row_id,
    shifts.job_title,
    shifts.clocked_in_at,
    shifts.clocked_out_at,
    shifts.is_auto_clock_out,
    shifts.total_hours,
    shifts.unpaid_break_hours,
    shifts.payable_hours,
    shifts.file_name,
    shifts.file_line,
    shifts.tenant_id,
    shifts.business_date,
    shifts._etl_source_type,
    shifts._etl_batch_id
from {{ ref('exported_shifts') }} as shifts
where shifts.contract = 'toast_time_entries' and {{ in_changed_keys(['shifts.location_id', 'shifts.service_date']) }}
