{%- set target_seconds -%}
    coalesce(tickets.target_seconds, stations.target_seconds, channels.target_seconds, kitchen.target_seconds)
{%- endset -%}

with kds as (
    {{ vendor_rows('kds', 'tickets') }}
),

vendors as (
    {{ all_vendors('tickets') }}
),

synthetic as (
    {{ vendor_rows('synthetic', 'tickets') }}
),

tickets as (
    select * from kds
    union all
    -- An order that the KDS knows counts once, with the KDS's tickets.
    select vendors.*
    from vendors
    left join {{ ref('kds_tickets') }} as known
        on vendors.location_id = known.location_id
            and vendors.order_id = known.order_id
            and vendors.service_date = known.service_date
    left join {{ ref('kds_tickets') }} as known_any_day
        on vendors.location_id = known_any_day.location_id
            and case when not vendors.id_repeats_daily then vendors.order_id end = known_any_day.order_id
    where known.order_id is null and known_any_day.order_id is null
    union all
    select * from synthetic
)

select
    tickets.source_type,
    tickets.location_id,
    tickets.service_date,
    tickets.ticket_id,
    tickets.order_id,
    coalesce(stations.station, tickets.station) as station,
    coalesce(stations.is_expo, tickets.is_expo) as is_expo,
    tickets.channel,
    tickets.fired_at,
    {{ local_time('tickets.fired_at') }} as fired_at_local,
    tickets.bumped_at,
    tickets.ticket_seconds,
    {{ target_seconds }} as target_seconds,
    tickets.ticket_seconds > {{ target_seconds }} as is_late
from tickets
{{ join_calendar('tickets.location_id') }}
{{ join_kitchen('tickets.location_id') }}
{{ join_kitchen_setting('station', 'stations', 'lower(stations.name) = lower(tickets.station)') }}
{{ join_kitchen_setting('channel', 'channels', 'lower(channels.name) = lower(tickets.channel)') }}
{{ join_kitchen_setting('kitchen', 'kitchen', 'true') }}
where not coalesce(tickets.is_voided, false)
