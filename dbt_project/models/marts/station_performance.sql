select
    source_type,
    location_id,
    service_date,
    station,
    is_expo,
    count(*) as tickets,
    count(ticket_seconds) as timed_tickets,
    {{ percentile('ticket_seconds', 0.5) }} as p50_seconds,
    {{ percentile('ticket_seconds', 0.9) }} as p90_seconds,
    max(target_seconds) as target_seconds,
    count(case when is_late then 1 end) as late_tickets
from {{ ref('kitchen_tickets') }}
group by source_type, location_id, service_date, station, is_expo
