select
    cast('kds_cdc' as varchar(32)) as source_type,
    tickets.location_id,
    tickets.service_date,
    tickets.ticket_id,
    tickets.order_id,
    false as id_repeats_daily,
    coalesce(stations.name, 'Station ' || tickets.station_id, 'No station') as station,
    coalesce(lower(stations.kind) = 'expo', false) as is_expo,
    tickets.channel,
    tickets.fired_at,
    -- A bump too far off to be timed would make its station the last of the order.
    case
        when tickets.ticket_seconds is null and tickets.bumped_at > tickets.fired_at then null
        else tickets.bumped_at
    end as bumped_at,
    tickets.ticket_seconds,
    stations.target_seconds,
    tickets.status = 'voided' as is_voided
from {{ ref('kds_tickets') }} as tickets
left join {{ ref('kds_stations') }} as stations
    on tickets.location_id = stations.location_id and tickets.station_id = stations.station_id
