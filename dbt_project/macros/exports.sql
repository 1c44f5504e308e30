{#-
    The rows of a dropped export that count, from the files not replaced. A natural key has as many rows as any one
    file gives it. Where files share a key, equal rows are one row, since filtering or sorting a file changes their
    occurrences. The others pair off by occurrence, and the later file wins. `_row_id` numbers the rows that are left.
-#}
{% macro export_current_rows(export) -%}
    {%- set key = "location_id, service_date, left(_row_key, 32)" -%}
    {%- set values = [key] -%}
    {%- for table in (graph.sources.values() if execute else []) -%}
        {%- if (table.source_name, table.name) == ('file_drop', export) -%}
            {%- for name in table.columns %}{% do values.append(adapter.quote(name)) %}{% endfor -%}
        {%- endif -%}
    {%- endfor -%}
    select ranked.*, left(_row_key, 33) || cast(_place as varchar(15)) as _row_id
    from (
        select
            compared.*,
            row_number() over (
                partition by {{ key }} order by _repeat, _recency, _file_order desc, _file_line
            ) as _place,
            sum(case when _recency = 1 then 1 else 0 end) over (partition by {{ key }}) as _places
        from (
            select
                live.*,
                row_number() over (partition by {{ values | join(', ') }}, _copy order by _file_order desc) as _repeat,
                row_number() over (
                    partition by location_id, service_date, _row_key order by _file_order desc
                ) as _recency
            from (
                select
                    exported.*,
                    row_number() over (partition by {{ values | join(', ') }}, _file_id order by _file_line) as _copy
                from {{ source('file_drop', export) }} as exported
                where {{ in_changed_keys(['exported.location_id', 'exported.service_date']) }} and not exists (
                    select 1
                    from {{ source('file_drop', 'exclusions') }} as excluded
                    where excluded.file_id = exported._file_id
                        and excluded.location_id = exported.location_id
                        and excluded.service_date = exported.service_date
                )
            ) as live
        ) as compared
    ) as ranked
    where _place <= _places
{%- endmacro %}

{#- The locations and service dates that a run's files cover, for analyses/<model>_keys.sql. -#}
{% macro export_changed_days(export) -%}
    select days.location_id, days.service_date
    from {{ source('file_drop', 'file_days') }} as days
    where split_part(days.export, '/', 1) = '{{ export }}' and {{ in_new_batches('days') }}
{%- endmacro %}

{#- The loader takes the hour that occurs twice in autumn as the first. A span's duration shows when it was the second,
    and so does an end before the start. They need `join_calendar`. -#}
{% macro true_start(start, end, seconds) -%}
    case
        when {{ is_repeated(start) }} and {{ seconds_between(start, end) }} - {{ seconds }} > 1800
            then {{ hour_later(start) }}
        else {{ start }}
    end
{%- endmacro %}

{% macro true_end(start, end, seconds) -%}
    case
        when {{ is_repeated(end) }}
            and {{ add_seconds(start, 'coalesce(cast(' ~ seconds ~ ' as bigint) - 1800, 0)') }} > {{ end }}
            then {{ hour_later(end) }}
        else {{ end }}
    end
{%- endmacro %}

{% macro is_repeated(time) -%}
    {{ local_time(hour_later(time)) }} = {{ local_time(time) }}
{%- endmacro %}

{% macro hour_later(time) -%}
    {{ add_seconds(time, 3600) }}
{%- endmacro %}
