{#- Keeps the rows of each location's latest reply for the day, so what has vanished at Brink vanishes here. -#}
{% macro join_latest_pull(alias, operation) -%}
    inner join (
        select pulls.location_id, pulls.business_date, max(pulls.pull_number) as pull_number
        from {{ source('brink_pos', 'pulls') }} as pulls
        where pulls.operation = '{{ operation }}' and {{ in_partition('pulls') }}
        group by pulls.location_id, pulls.business_date
    ) as latest
        on {{ alias }}.location_id = latest.location_id
        and {{ alias }}.business_date = latest.business_date
        and {{ alias }}.pull_number = latest.pull_number
        and {{ in_partition(alias) }}
{%- endmacro %}
