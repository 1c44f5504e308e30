with tickets as (
    {{ export_current_rows('shaped_tickets') }}
)

select
    tickets.location_id,
    tickets.service_date,
    tickets._row_id as row_id,
    tickets.contract,
    tickets.order_id,
    tickets.station,
    coalesce(tickets.is_expo, {{ is_named_expo('tickets.station') }}) as is_expo,
    tickets.channel,
    {{ true_start('tickets.occurred_at', 'tickets.bumped_at', 'tickets.ticket_seconds') }} as fired_at,
    tickets.started_at,
    {{ true_end('tickets.occurred_at', 'tickets.bumped_at', 'tickets.ticket_seconds') }} as bumped_at,
    tickets.ticket_seconds,
    tickets.target_seconds,
    tickets.recall_count,
    coalesce(tickets.is_voided, false) as is_voided,
    tickets._file_name as file_name,
    tickets._file_line as file_line,
    tickets.tenant_id,
    tickets.business_date,
    tickets._etl_source_type,
    tickets._etl_batch_id
from tickets
{{ join_calendar('tickets.location_id') }}
