with extras as (
    select
        _etl_source_type as source_type,
        location_id,
        service_date,
        ticket_id,
        started_at,
        recall_count
    from {{ ref('kds_tickets') }}
    union all
    select
        _etl_source_type as source_type,
        location_id,
        service_date,
        row_id as ticket_id,
        started_at,
        recall_count
    from {{ ref('exported_tickets') }}
),

sweeps as (
    select
        location_id,
        service_date,
        station,
        date_trunc('minute', bumped_at) as bumped_at
    from {{ ref('kitchen_tickets') }}
    group by 1, 2, 3, 4
    having count(*) >= 3 and {{ add_seconds('min(fired_at)', 600) }} <= max(fired_at)
),

compared as (
    select
        tickets.*,
        extras.started_at,
        extras.recall_count,
        max(case when not tickets.is_expo and tickets.order_id is not null then tickets.bumped_at end) over (
            partition by tickets.source_type, tickets.location_id, tickets.service_date, tickets.order_id
            order by tickets.bumped_at, tickets.is_expo
            rows between unbounded preceding and current row
        ) as prep_done_at,
        min(tickets.bumped_at) over (
            partition by tickets.source_type, tickets.location_id, tickets.service_date, tickets.station
            order by tickets.fired_at desc, tickets.bumped_at desc
            rows between unbounded preceding and current row
        ) as overtaken_at,
        sweeps.station is not null as is_swept
    from {{ ref('kitchen_tickets') }} as tickets
    left join extras
        on tickets.source_type = extras.source_type
            and tickets.location_id = extras.location_id
            and tickets.service_date = extras.service_date
            and tickets.ticket_id = extras.ticket_id
    left join sweeps
        on tickets.location_id = sweeps.location_id
            and tickets.service_date = sweeps.service_date
            and tickets.station = sweeps.station
            and date_trunc('minute', tickets.bumped_at) = sweeps.bumped_at
)

select
    source_type,
    location_id,
    service_date,
    ticket_id,
    order_id,
    station,
    is_expo,
    fired_at_local,
    ticket_seconds,
    {{ seconds_between('fired_at', 'started_at') }} as wait_seconds,
    {{ seconds_between('started_at', 'bumped_at') }} as cook_seconds,
    case when is_expo then {{ seconds_between('prep_done_at', 'bumped_at') }} end as window_seconds,
    cast(recall_count as integer) as recall_count,
    is_swept or coalesce({{ add_seconds('overtaken_at', 900) }} <= bumped_at, false) as is_left_on_screen
from compared
