with known as (
    {{ all_vendors('days') }}
),

facts as (
    select
        source_type,
        location_id,
        service_date,
        false as has_sales,
        is_whole
    from known
    union all
    select
        source_type,
        location_id,
        service_date,
        true as has_sales,
        true as is_whole
    from {{ ref('sales_daily') }}
    where orders is not null
),

loaded as (
    select
        source_type,
        location_id,
        service_date,
        bool_or(has_sales) as has_sales,
        bool_and(is_whole) as is_whole
    from facts
    -- A wrong clock's future dates would make every day until then a missing one.
    where service_date <= current_date + 1
    group by source_type, location_id, service_date
),

bounds as (
    select
        source_type,
        location_id,
        service_date,
        cast(null as date) as first_day
    from loaded
    union all
    -- A location that is pulled is expected even if no pull of it has succeeded.
    select
        cast(name as varchar(32)) as source_type,
        location_id,
        cast(null as date) as service_date,
        first_day
    from {{ source('settings', 'kitchen') }}
    where kind = 'expected'
),

spans as (
    select
        source_type,
        location_id,
        least(min(service_date), min(first_day)) as first_date,
        min(first_day) as first_day,
        max(max(service_date)) over (partition by source_type) as last_date
    from bounds
    group by source_type, location_id
),

days as (
    select
        spans.source_type,
        spans.location_id,
        spans.first_day,
        spans.last_date - steps.n as service_date
    from spans
    inner join {{ numbers(4) }} as steps on steps.n <= spans.last_date - coalesce(spans.first_date, spans.last_date)
)

select
    days.source_type,
    days.location_id,
    days.service_date,
    cast(case
        when not loaded.is_whole then 'partial'
        when loaded.has_sales then 'traded'
        when loaded.is_whole or weekdays.name is not null or holidays.name is not null then 'closed'
        else 'missing'
    end as varchar(16)) as state
from days
left join loaded
    on days.source_type = loaded.source_type
        and days.location_id = loaded.location_id
        and days.service_date = loaded.service_date
{{ join_kitchen('days.location_id') }}
{{ join_kitchen_setting('closed', 'holidays', 'holidays.name = cast(days.service_date as varchar(10))') }}
{{ join_kitchen_setting(
    'closed', 'weekdays', 'weekdays.name = cast(cast(extract(dow from days.service_date) as integer) as varchar(1))'
) }}
where loaded.is_whole is not null or coalesce(days.service_date >= days.first_day, true)
