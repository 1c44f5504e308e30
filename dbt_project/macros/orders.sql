{#- Joins kitchen_tickets to pos_orders. An id that never repeats also finds tickets fired after the day has turned. -#}
{% macro ticket_is_of_order(tickets, orders) -%}
    {{ tickets }}.location_id = {{ orders }}.location_id
    and {{ tickets }}.order_id = {{ orders }}.order_id
    and ({{ tickets }}.service_date = {{ orders }}.service_date or not {{ orders }}.id_repeats_daily)
    and coalesce({{ tickets }}.fired_at >= {{ orders }}.id_held_from, true)
    and coalesce({{ tickets }}.fired_at < {{ orders }}.id_held_until, true)
    and {{ tickets }}.source_type in ('kds_cdc', {{ orders }}.source_type)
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
