{#- Local time and the trading day. `join_calendar` must be in the same query as the others. -#}

{% macro join_calendar(location_id) -%}
    cross join {{ source('settings', 'tenant') }} as calendar_tenant
    left join {{ source('settings', 'locations') }} as calendar_location
        on {{ location_id }} = calendar_location.location_id
{%- endmacro %}

{#- Null for the far-off times that some systems write in place of a null. A zone could push those off the calendar. -#}
{% macro local_time(utc_time) -%}
    {%- set is_real = utc_time ~ " between timestamp '1900-01-01' and timestamp '9000-01-01'" -%}
    {{ utc_to_zone(
        '(case when ' ~ is_real ~ ' then ' ~ utc_time ~ ' end)',
        'coalesce(calendar_location.timezone, calendar_tenant.timezone)'
    ) }}
{%- endmacro %}

{% macro service_date(utc_time) -%}
    cast({{ add_seconds(
        local_time(utc_time),
        '-60 * coalesce(calendar_location.day_start_minutes, calendar_tenant.day_start_minutes)'
    ) }} as date)
{%- endmacro %}

{% macro quarter_hour(time) -%}
    {{ add_seconds(
        "date_trunc('hour', " ~ time ~ ")",
        '900 * cast(floor(extract(minute from ' ~ time ~ ') / 15.0) as integer)'
    ) }}
{%- endmacro %}

{#- A subquery of the numbers `n` from 0 that have up to so many digits. Redshift has no generate_series. -#}
{% macro numbers(digits) -%}
    (
        select {% for place in range(digits) %}{{ ' + ' if place }}{{ 10 ** place }} * d{{ place }}.n{% endfor %} as n
        from {% for place in range(digits) %}{{ ' cross join ' if place -}}
            ({% for n in range(10) %}{{ ' union all ' if n }}select {{ n }} as n{% endfor %}) as d{{ place }}
        {%- endfor %}
    )
{%- endmacro %}
