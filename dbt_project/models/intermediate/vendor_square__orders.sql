with transactions as (
    select distinct
        service_date,
        order_id
    from {{ ref('exported_orders') }}
    where contract = 'square_transactions'
),

items as (
    select
        items.*,
        -- Event Type may have been deleted, or be in another language.
        case lower(items.event_type)
            when 'refund' then true
            when 'payment' then false
            else items.net_sales < 0 or coalesce(items.quantity, 0) < 0
        end as is_refund
    from {{ ref('square_items') }} as items
    -- A transaction that both exports have counts once. Its id is unique across locations.
    left join transactions
        on items.transaction_id = transactions.order_id and items.service_date = transactions.service_date
    where transactions.order_id is null
)

select
    cast('file_drop' as varchar(32)) as source_type,
    location_id,
    service_date,
    transaction_id as order_key,
    transaction_id as order_id,
    true as id_repeats_daily,
    cast(null as timestamp) as id_held_from,
    cast(null as timestamp) as id_held_until,
    max(dining_option) as channel,
    min(occurred_at) as opened_at,
    sum(net_sales) as net_sales,
    sum(tax) as tax,
    bool_and(is_voided) as is_empty,
    transaction_id is not null and bool_or(not is_voided and not is_refund) as is_counted
from items
group by location_id, service_date, transaction_id
