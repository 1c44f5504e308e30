with brink as (
    select
        cast('brink_pos' as varchar(32)) as source_type,
        orders.location_id,
        orders.service_date,
        orders.order_id as order_key,
        orders.order_id,
        cast(coalesce(destinations.name, 'Destination ' || orders.destination_id) as varchar(256)) as channel,
        orders.opened_at,
        orders.net_sales,
        orders.is_empty,
        false as id_repeats_daily,
        cast(null as timestamp) as id_held_from,
        cast(null as timestamp) as id_held_until
    from {{ ref('brink_orders') }} as orders
    left join {{ ref('brink_names') }} as destinations
        on orders.location_id = destinations.location_id
            and orders.destination_id = destinations.id
            and destinations.kind = 'destination'
),

toast as (
    select
        cast('file_drop' as varchar(32)) as source_type,
        location_id,
        service_date,
        cast(row_id as varchar(256)) as order_key,
        order_number as order_id,
        cast(dining_option as varchar(256)) as channel,
        opened_at,
        cast(case when is_voided then 0 else net_sales end as decimal(18, 4)) as net_sales,
        is_voided as is_empty,
        true as id_repeats_daily,
        case
            when row_number() over (partition by location_id, service_date, order_number order by opened_at, row_id) > 1
                then opened_at
        end as id_held_from,
        lead(opened_at) over (
            partition by location_id, service_date, order_number order by opened_at, row_id
        ) as id_held_until
    from {{ ref('toast_orders') }}
),

square as (
    select
        cast('file_drop' as varchar(32)) as source_type,
        location_id,
        service_date,
        transaction_id as order_key,
        transaction_id as order_id,
        cast(max(dining_option) as varchar(256)) as channel,
        min(occurred_at) as opened_at,
        cast(sum(net_sales) as decimal(18, 4)) as net_sales,
        bool_and(is_voided) as is_empty,
        true as id_repeats_daily,
        cast(null as timestamp) as id_held_from,
        cast(null as timestamp) as id_held_until
    from {{ ref('square_items') }}
    where transaction_id is not null
    group by location_id, service_date, transaction_id
)

select * from brink
union all
select * from toast
union all
select * from square
