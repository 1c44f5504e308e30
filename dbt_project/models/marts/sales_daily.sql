with orders as (
    {{ all_vendors('orders') }}
),

figures as (
    select
        source_type,
        location_id,
        service_date,
        sum(case when is_counted then 1 else 0 end) as orders,
        sum(net_sales) as net_sales,
        sum(tax) as tax,
        cast(null as decimal(18, 4)) as reported_net_sales
    from orders
    group by source_type, location_id, service_date
    union all
    select
        _etl_source_type as source_type,
        location_id,
        service_date,
        cast(null as bigint) as orders,
        cast(null as decimal(18, 4)) as net_sales,
        cast(null as decimal(18, 4)) as tax,
        net_sales as reported_net_sales
    from {{ ref('reported_sales') }}
)

select
    source_type,
    location_id,
    service_date,
    cast(sum(orders) as bigint) as orders,
    cast(sum(net_sales) as decimal(18, 4)) as net_sales,
    cast(sum(tax) as decimal(18, 4)) as tax,
    cast(sum(reported_net_sales) as decimal(18, 4)) as reported_net_sales
from figures
group by source_type, location_id, service_date
