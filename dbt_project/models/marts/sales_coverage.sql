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

spans as (
    select
        source_type,
        location_id,
        min(service_date) as first_date,
        max(max(service_date)) over (partition by source_type) as last_date
    from loaded
    group by source_type, location_id
),

days as (
    select
        spans.source_type,
        spans.location_id,
        spans.last_date - steps.n as service_date
    from spans
    inner join {{ numbers(4) }} as steps on steps.n <= spans.last_date - spans.first_date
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
