{#- All that differs between engines. Redshift would fall back on a postgres__ macro, so it always has its own. -#}

{% macro utc_to_zone(utc_time, zone) -%}
    {{ return(adapter.dispatch('utc_to_zone')(utc_time, zone)) }}
{%- endmacro %}

{% macro default__utc_to_zone(utc_time, zone) -%}
    (make_timestamptz(epoch_us({{ utc_time }})) at time zone {{ zone }})
{%- endmacro %}

{% macro redshift__utc_to_zone(utc_time, zone) -%}
    convert_timezone('UTC', {{ zone }}, {{ utc_time }})
{%- endmacro %}


{#- For an ORDER BY of columns that are never null. -#}
{% macro descending(columns) -%}
    {{ return(adapter.dispatch('descending')(columns)) }}
{%- endmacro %}

{#- With a single value to order by, DuckDB finds each key's first row without sorting. -#}
{% macro default__descending(columns) -%}
    ({{ columns | join(', ') }}) desc
{%- endmacro %}

{% macro redshift__descending(columns) -%}
    {{ columns | join(' desc, ') }} desc
{%- endmacro %}


{% macro add_seconds(time, seconds) -%}
    {{ return(adapter.dispatch('add_seconds')(time, seconds)) }}
{%- endmacro %}

{% macro default__add_seconds(time, seconds) -%}
    ({{ time }} + ({{ seconds }}) * interval '1 second')
{%- endmacro %}

{% macro redshift__add_seconds(time, seconds) -%}
    dateadd('second', {{ seconds }}, {{ time }})
{%- endmacro %}


{#- Whole seconds elapsed. Counting in seconds would count boundaries.
    Null if the end is before the start, or more than a year after it, since one of the two times is then absurd. -#}
{% macro seconds_between(start, end) -%}
    {%- set microseconds = "cast(datediff('microsecond', " ~ start ~ ", " ~ end ~ ") as double precision)" -%}
    case when {{ microseconds }} between 0 and {{ 365 * 86400 * 1000000 }} then
        cast(floor({{ microseconds }} / 1000000) as bigint)
    end
{%- endmacro %}


{% macro percentile(value, fraction) -%}
    percentile_cont({{ fraction }}) within group (order by cast({{ value }} as double precision))
{%- endmacro %}
