-- The orders of a day add up to the POS's own net sales.
{{ config(severity='warn', meta={'show': 'finding'}) }}

select
    location_id || ' on ' || cast(service_date as varchar(10)) || ': orders add up to '
    || cast(cast(coalesce(net_sales, 0) as decimal(18, 2)) as varchar(24)) || ', and the POS reports '
    || cast(cast(reported_net_sales as decimal(18, 2)) as varchar(24)) || '. '
    || case cause
        when 'refunds' then 'Refunds of that day are the whole difference.'
        when 'no orders' then 'No order of that day is loaded.'
        else 'Refunds do not explain it.'
    end as finding
from {{ ref('sales_reconciliation') }}
where cause is not null
