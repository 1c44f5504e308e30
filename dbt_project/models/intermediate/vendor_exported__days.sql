with spans as (
    select
        location_id,
        min(service_date) as first_date,
        max(service_date) as last_date
    from {{ source('file_drop', 'file_days') }}
    where not is_withdrawn and split_part(export, '/', 1) in ('toast_orders', 'square_items', 'shaped_orders')
    group by file_id, location_id
    -- One stray order does not make a day's export one of a whole period.
    having count(*) >= 3 and 2 * count(*) > max(service_date) - min(service_date)
),

days as (
    select
        spans.location_id,
        spans.first_date + steps.n as service_date
    from spans
    inner join {{ numbers(4) }} as steps on steps.n <= spans.last_date - spans.first_date
    union
    select
        location_id,
        service_date
    from {{ ref('reported_sales') }}
    where net_sales = 0
)

select
    cast('file_drop' as varchar(32)) as source_type,
    location_id,
    service_date,
    true as is_whole
from days
