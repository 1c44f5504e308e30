{#- The `kitchen` settings. `join_kitchen` must come before the others in a query. -#}

{% macro join_kitchen(location_id) -%}
    left join {{ source('settings', 'kitchen') }} as own_kitchen
        on own_kitchen.kind = 'kitchen' and own_kitchen.location_id = {{ location_id }}
{%- endmacro %}

{#- The row of one kind that holds at the location, and meets the condition. -#}
{% macro join_kitchen_setting(kind, alias, condition) -%}
    left join {{ source('settings', 'kitchen') }} as {{ alias }}
        on {{ alias }}.kind = '{{ kind }}'
        and {{ alias }}.location_id = coalesce(own_kitchen.location_id, '')
        and {{ condition }}
{%- endmacro %}

{% macro is_named_expo(station) -%}
    coalesce(lower({{ station }}) like '%expo%' or lower({{ station }}) like '%expedit%', false)
{%- endmacro %}
