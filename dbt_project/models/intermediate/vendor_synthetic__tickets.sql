with real_locations as (
    select location_id from {{ ref('kds_tickets') }}
    union
    select vendors.location_id from ({{ all_vendors('tickets') }}) as vendors
),

anywhere as (
    select count(*) > 0 as has_real_tickets from real_locations
)

select
    cast('synthetic_kds' as varchar(32)) as source_type,
    simulated.location_id,
    simulated.business_date as service_date,
    simulated.ticket_id,
    simulated.order_id,
    false as id_repeats_daily,
    simulated.station,
    simulated.is_expo,
    simulated.channel,
    simulated.fired_at,
    simulated.bumped_at,
    {{ seconds_between('simulated.fired_at', 'simulated.bumped_at') }} as ticket_seconds,
    simulated.target_seconds,
    false as is_voided
from {{ source('synthetic_kds', 'tickets') }} as simulated
cross join anywhere
left join real_locations on simulated.location_id = real_locations.location_id
where real_locations.location_id is null and not (simulated.is_placeholder_location and anywhere.has_real_tickets)
