{#- The rows of a dropped export that count: of the files not replaced, the latest to hold each row. -#}
{% macro export_current_rows(export) -%}
    select *
    from (
        select
            exported.*,
            row_number() over (
                partition by exported.location_id, exported.service_date, exported._row_key
                order by exported._file_order desc
            ) as _recency
        from {{ source('file_drop', export) }} as exported
        where {{ in_changed_keys(['exported.location_id', 'exported.service_date']) }} and not exists (
            select 1
            from {{ source('file_drop', 'exclusions') }} as excluded
            where excluded.file_id = exported._file_id
                and excluded.location_id = exported.location_id
                and excluded.service_date = exported.service_date
        )
    ) as ranked
    where _recency = 1
{%- endmacro %}

{#- The locations and service dates that a run's files cover, for analyses/<model>_keys.sql. -#}
{% macro export_changed_days(export) -%}
    select days.location_id, days.service_date
    from {{ source('file_drop', 'file_days') }} as days
    where days.export = '{{ export }}' and {{ in_new_batches('days') }}
{%- endmacro %}

{% macro hour_later(time) -%}
    {{ add_seconds(time, 3600) }}
{%- endmacro %}
