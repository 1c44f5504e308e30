with vendors as (
    {{ all_vendors('items') }}
),

summed as (
    select
        source_type,
        location_id,
        service_date,
        order_id,
        item,
        sum(quantity) as quantity,
        rank() over (
            partition by location_id, service_date, order_id
            order by case when source_type = 'kds_cdc' then 0 else 1 end, source_type
        ) as preference
    from vendors
    where order_id is not null
    group by source_type, location_id, service_date, order_id, item
)

select
    source_type,
    location_id,
    service_date,
    order_id,
    item,
    quantity
from summed
where preference = 1
