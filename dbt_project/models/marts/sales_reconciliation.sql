with ours as (
    select
        location_id,
        service_date,
        sum(net_sales) as net_sales
    from {{ ref('sales_daily') }}
    group by location_id, service_date
),

compared as (
    select
        reported._etl_source_type as source_type,
        reported.location_id,
        reported.service_date,
        ours.net_sales,
        reported.net_sales as reported_net_sales,
        coalesce(ours.net_sales, 0) - reported.net_sales as difference,
        reported.refunds
    from {{ ref('reported_sales') }} as reported
    left join ours on reported.location_id = ours.location_id and reported.service_date = ours.service_date
)

select
    source_type,
    location_id,
    service_date,
    cast(net_sales as decimal(18, 4)) as net_sales,
    reported_net_sales,
    cast(difference as decimal(18, 4)) as difference,
    refunds,
    cast(case
        when difference = 0 then null
        when net_sales is null then 'no orders'
        when difference = refunds then 'refunds'
        else 'unknown'
    end as varchar(16)) as cause
from compared
