with labor as (
    select
        min(source_type) as source_type,
        location_id,
        service_date,
        count(*) as shifts,
        sum(payable_hours) as payable_hours,
        sum(case when is_kitchen then payable_hours when not is_kitchen then 0 end) as kitchen_hours,
        count(case when not is_end_known then 1 end) as unended_shifts,
        sum(case when not is_end_known then coalesce(payable_hours, 0) else 0 end) as unended_hours,
        not bool_and(is_early_start) as is_known
    from {{ ref('labor_shifts') }}
    group by location_id, service_date
),

sales as (
    select
        location_id,
        service_date,
        sum(net_sales) as net_sales
    from {{ ref('sales_daily') }}
    group by location_id, service_date
)

select
    labor.source_type,
    labor.location_id,
    labor.service_date,
    labor.shifts,
    cast(labor.payable_hours as decimal(18, 4)) as payable_hours,
    cast(labor.kitchen_hours as decimal(18, 4)) as kitchen_hours,
    labor.unended_shifts,
    cast(labor.unended_hours as decimal(18, 4)) as unended_hours,
    cast(sales.net_sales as decimal(18, 4)) as net_sales,
    cast(cast(sales.net_sales as double precision) / nullif(labor.payable_hours, 0) as decimal(18, 4))
        as sales_per_labor_hour
from labor
left join sales
    on labor.location_id = sales.location_id and labor.service_date = sales.service_date and labor.is_known
