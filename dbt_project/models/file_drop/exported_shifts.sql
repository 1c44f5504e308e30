with shifts as (
    {{ export_current_rows('shaped_shifts') }}
)

select
    shifts.location_id,
    shifts.service_date,
    shifts._row_id as row_id,
    shifts.contract,
    shifts.job_title,
    {{ true_start('shifts.occurred_at', 'shifts.clocked_out_at', 'shifts.total_hours * 3600') }} as clocked_in_at,
    {{ true_end('shifts.occurred_at', 'shifts.clocked_out_at', 'shifts.total_hours * 3600') }} as clocked_out_at,
    shifts.is_auto_clock_out,
    shifts.total_hours,
    shifts.unpaid_break_hours,
    shifts.payable_hours,
    shifts._file_name as file_name,
    shifts._file_line as file_line,
    shifts.tenant_id,
    shifts.business_date,
    shifts._etl_source_type,
    shifts._etl_batch_id
from shifts
{{ join_calendar('shifts.location_id') }}
