select
    location_id, id::varchar as ticket_id, order_id, send_number, station_id::varchar as station_id, channel,
    fired_at::timestamp as fired_at, started_at::timestamp as started_at, bumped_at::timestamp as bumped_at,
    voided_at::timestamp as voided_at, recall_count,
    (timezone('America/Chicago', fired_at::timestamptz) - interval 4 hour)::date as service_date,
    case
        when voided_at is not null then 'voided' when bumped_at is not null then 'done'
        when started_at is not null then 'started' else 'open'
    end as status,
    case when voided_at is null and bumped_at >= fired_at then datesub('second', fired_at, bumped_at) end as ticket_seconds
from kds.tickets
