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
    {{ true_start('timings.fired_at', 'timings.fulfilled_at', 'timings.ticket_seconds') }} as fired_at,
    {{ true_end('timings.fired_at', 'timings.fulfilled_at', 'timings.ticket_seconds') }} as fulfilled_at,
    timings.ticket_seconds,
    timings._file_name as file_name,
    timings._file_line as file_line,
    timings.tenant_id,
    timings.business_date,
    timings._etl_source_type,
    timings._etl_batch_id
from timings
{{ join_calendar('timings.location_id') }}
