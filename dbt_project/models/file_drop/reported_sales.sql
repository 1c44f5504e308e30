with exported as (
    {{ export_current_rows('shaped_totals') }}
),

files as (
    select
        location_id,
        service_date,
        _file_name as file_name,
        tenant_id,
        business_date,
        _etl_source_type,
        _etl_batch_id,
        sum(net_sales) as net_sales,
        sum(refunds) as refunds,
        -- The files of one download came at one moment, and the one that has the refunds goes first.
        row_number() over (
            partition by location_id, service_date
            order by left(_file_order, 21) desc, sum(refunds) desc nulls last, _file_order desc
        ) as newness
    from exported
    group by
        location_id, service_date, _file_order, _file_name, tenant_id, business_date, _etl_source_type, _etl_batch_id
)

select
    location_id,
    service_date,
    cast(net_sales as decimal(18, 4)) as net_sales,
    cast(refunds as decimal(18, 4)) as refunds,
    file_name,
    tenant_id,
    business_date,
    _etl_source_type,
    _etl_batch_id
from files
where newness = 1
