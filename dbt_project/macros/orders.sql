{#- Joins kitchen_tickets to pos_orders. An id that never repeats also finds tickets fired after the day has turned. -#}
{% macro ticket_is_of_order(tickets, orders) -%}
    {{ tickets }}.location_id = {{ orders }}.location_id
    and {{ tickets }}.order_id = {{ orders }}.order_id
    and ({{ tickets }}.service_date = {{ orders }}.service_date or not {{ orders }}.id_repeats_daily)
    and coalesce({{ tickets }}.fired_at >= {{ orders }}.id_held_from, true)
    and coalesce({{ tickets }}.fired_at < {{ orders }}.id_held_until, true)
    and {{ tickets }}.source_type in ('kds_cdc', {{ orders }}.source_type)
{%- endmacro %}

{#- `tickets`, left joined to `orders` on keys that include the day wherever ids repeat. Otherwise each check number would
    meet that of every other day. Each ticket is tried both ways, so it also has a row with no order. -#}
{% macro tickets_with_orders() -%}
    (
        select
            tickets.*,
            ids.repeats,
            case when ids.repeats then tickets.service_date else date '1900-01-01' end as id_date
        from {{ ref('kitchen_tickets') }} as tickets
        cross join (select true as repeats union all select false as repeats) as ids
    ) as tickets
    left join {{ ref('pos_orders') }} as orders
        on {{ ticket_is_of_order('tickets', 'orders') }}
        and tickets.repeats = orders.id_repeats_daily
        and tickets.id_date = case when orders.id_repeats_daily then orders.service_date else date '1900-01-01' end
{%- endmacro %}

{#- The hours before the first daypart belong to the last, which runs past midnight. -#}
{% macro daypart(local_time) -%}
    {%- set latest_first = var('dayparts') | dictsort(by='value', reverse=true) -%}
    case
        {%- for name, hour in latest_first + [(latest_first[0][0], 0)] %}
        when extract(hour from {{ local_time }}) * 60 + extract(minute from {{ local_time }}) >= {{ hour * 60 }}
            then '{{ name | replace("'", "''") }}'
        {%- endfor %}
    end
{%- endmacro %}
