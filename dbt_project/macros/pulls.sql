{#- For sources that are pulled. Each has a staging table `pulls`, with a row for each reply that counts. -#}

{#- Keeps the rows of each location's latest reply for the day, so what has vanished at the source vanishes here. -#}
{% macro join_latest_pull(alias, operation, source_name='brink_pos') -%}
    inner join (
        select pulls.location_id, pulls.business_date, max(pulls.pull_number) as pull_number
        from {{ source(source_name, 'pulls') }} as pulls
        where pulls.operation = '{{ operation }}' and {{ in_partition('pulls') }}
        group by pulls.location_id, pulls.business_date
    ) as latest
        on {{ alias }}.location_id = latest.location_id
        and {{ alias }}.business_date = latest.business_date
        and {{ alias }}.pull_number = latest.pull_number
        and {{ in_partition(alias) }}
{%- endmacro %}

{#- All of a model vendor_<vendor>__days. A reply from before its day was over has a second row in `pulls`. -#}
{% macro pulled_days(source_name, operation) -%}
    select
        cast('{{ source_name }}' as varchar(32)) as source_type,
        location_id,
        business_date as service_date,
        max(pull_number) > max(case when operation = '{{ operation }}' then 0 else pull_number end) as is_whole
    from {{ source(source_name, 'pulls') }}
    where operation in ('{{ operation }}', '{{ operation }} while open')
    group by location_id, business_date
{%- endmacro %}
