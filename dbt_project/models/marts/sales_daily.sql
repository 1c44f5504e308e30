with orders as (
    {{ all_vendors('orders') }}
)

select
    source_type,
    location_id,
    service_date,
    cast(sum(case when is_counted then 1 else 0 end) as bigint) as orders,
    cast(sum(net_sales) as decimal(18, 4)) as net_sales,
    cast(sum(tax) as decimal(18, 4)) as tax
from orders
group by source_type, location_id, service_date
