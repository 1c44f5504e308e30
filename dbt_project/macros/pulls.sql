{#- For sources that are pulled. Each has a staging table `pulls`, with a row for each reply that counts. -#}

{#- The rows of a staging table that count, with their `service_date`. If records have dates of their own, `dated_by`
    names the records' table and the column that has their key, in that table and in this one. A record that came in
    another day's reply then moves to its own day, unless that day's reply has it too. -#}
{% macro pulled_rows(source_name, table, operation, dated_by=none) -%}
    select
        replied.*,
        {{ 'coalesce(strays.own_date, replied.business_date)' if dated_by else 'replied.business_date' }} as service_date
    from {{ source(source_name, table) }} as replied
    {{ join_latest_pull('replied', operation, source_name) }}
    {%- if dated_by %}
    {%- set records, key = dated_by %}
    left join (
        select
            stray.location_id,
            stray.business_date,
            stray.record_id,
            stray.own_date,
            count(own.location_id) > count(moved.location_id) or count(later.location_id) > 0 as is_copy
        from {{ source(source_name, 'strays') }} as stray
        left join {{ source(source_name, records) }} as own
            on stray.location_id = own.location_id and stray.record_id = own.{{ key }}
            and stray.own_date = own.business_date
        left join {{ source(source_name, 'strays') }} as moved
            on own.location_id = moved.location_id and own.{{ key }} = moved.record_id
            and own.business_date = moved.business_date
        left join {{ source(source_name, 'strays') }} as later
            on stray.location_id = later.location_id and stray.record_id = later.record_id
            and stray.own_date = later.own_date and stray.business_date < later.business_date
        group by stray.location_id, stray.business_date, stray.record_id, stray.own_date
    ) as strays
        on replied.location_id = strays.location_id and replied.business_date = strays.business_date
        and replied.{{ key }} = strays.record_id
    where not coalesce(strays.is_copy, false)
    {%- endif %}
{%- endmacro %}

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

{#- All of a model vendor_<vendor>__days. A reply has a second row in `pulls` if its day was not over, or if
    it has records that have never been readable. -#}
{% macro pulled_days(source_name, operation) -%}
    select
        cast('{{ source_name }}' as varchar(32)) as source_type,
        location_id,
        business_date as service_date,
        max(pull_number) > max(case when operation = '{{ operation }}' then 0 else pull_number end) as is_whole
    from {{ source(source_name, 'pulls') }}
    where operation in ('{{ operation }}', '{{ operation }} in part')
    group by location_id, business_date
{%- endmacro %}
