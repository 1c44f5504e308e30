{#- What a run replaces. Under plain dbt each of these is a no-op, so a full build gives the same rows. -#}

{#- A condition that keeps the keys that the run replaces. Give the expressions in the order of `replace_by`. -#}
{% macro in_changed_keys(expressions) -%}
    true
    {%- if var('kds_etl_executor', false) %} /*<scope*/ and exists (
        select 1 from {{ '${keys}' }} as changed_keys
        where {% for expression in expressions -%}
            changed_keys.key_{{ loop.index }} = {{ expression }}{{ ' and ' if not loop.last }}
        {%- endfor %}
    ) /*scope>*/
    {%- endif %}
{%- endmacro %}

{#- A condition that keeps the run's partition, for models with `replace_by: partition`. -#}
{% macro in_partition(alias) -%}
    true
    {%- if var('kds_etl_executor', false) %}
        /*<scope*/ and {{ alias }}.business_date = cast({{ '${business_date}' }} as date) /*scope>*/
    {%- endif %}
{%- endmacro %}

{#- A condition that keeps the staging rows that the run brings, for the queries in analyses/. -#}
{% macro in_new_batches(alias) -%}
    {{ alias ~ '._etl_batch_id in (${new_batches})' if var('kds_etl_executor', false) else 'true' }}
{%- endmacro %}

{#- For a singular test: only the rows of a model that the run has just written. -#}
{% macro written_rows(relation) -%}
    {{ '/*written*/' if var('kds_etl_executor', false) }}{{ relation }}
{%- endmacro %}

{#- Overrides dbt's own, so that generic tests see the rows just written. -#}
{% macro get_where_subquery(relation) -%}
    {%- set where = config.get('where') -%}
    {%- if not var('kds_etl_executor', false) -%}
        {{ return(dbt.get_where_subquery(relation)) }}
    {%- elif where -%}
        {{ return('(select * from ' ~ written_rows(relation) ~ ' where ' ~ where ~ ') dbt_subquery') }}
    {%- else -%}
        {{ return(written_rows(relation)) }}
    {%- endif -%}
{%- endmacro %}
