with toast as (
    select
        cast('file_drop' as varchar(32)) as source_type,
        location_id,
        service_date,
        sum(case when is_voided then 0 else 1 end) as orders,
        sum(case when is_voided then 0 else net_sales end) as net_sales,
        sum(case when is_voided then 0 else tax end) as tax
    from {{ ref('toast_orders') }}
    group by location_id, service_date
),

square as (
    select
        cast('file_drop' as varchar(32)) as source_type,
        location_id,
        service_date,
        count(distinct case
            when not is_voided and lower(coalesce(event_type, '')) <> 'refund' then transaction_id
        end) as orders,
        sum(net_sales) as net_sales,
        sum(tax) as tax
    from {{ ref('square_items') }}
    group by location_id, service_date
),

brink as (
    select
        cast('brink_pos' as varchar(32)) as source_type,
        location_id,
        service_date,
        sum(case when is_empty then 0 else 1 end) as orders,
        sum(net_sales) as net_sales,
        sum(tax) as tax
    from {{ ref('brink_orders') }}
    group by location_id, service_date
),

sales as (
    select * from brink
    union all
    select * from toast
    union all
    select * from square
)

select
    source_type,
    location_id,
    service_date,
    cast(sum(orders) as bigint) as orders,
    cast(sum(net_sales) as decimal(18, 4)) as net_sales,
    cast(sum(tax) as decimal(18, 4)) as tax
from sales
group by source_type, location_id, service_date
