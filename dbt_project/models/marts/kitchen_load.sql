with tickets as (
    select
        source_type,
        location_id,
        service_date,
        station,
        is_expo,
        {{ quarter_hour('fired_at_local') }} as quarter_hour_local,
        ticket_seconds
    from {{ ref('kitchen_tickets') }}
)

select
    source_type,
    location_id,
    service_date,
    station,
    is_expo,
    quarter_hour_local,
    count(*) as tickets,
    {{ percentile('ticket_seconds', 0.5) }} as p50_seconds
from tickets
group by source_type, location_id, service_date, station, is_expo, quarter_hour_local
