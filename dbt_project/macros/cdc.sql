{#- From a staging log of changes to rows. A row is a function of all the changes to its key, in any arrival order. -#}

{#- The live rows of a captured table. `key` is in the order of the model's `replace_by`. -#}
{% macro cdc_current_rows(table, key, columns) -%}
    {%- set key_list = quoted_names(key) -%}
    select ranked.*
    from (
        select
            changes.*,
            row_number() over (partition by {{ key_list }} order by _cdc_order desc, _cdc_arrival desc) as _cdc_age
        from ({{ cdc_changes(table, key, columns) }}) as changes
    ) as ranked
    left join (
        select _cdc_origin, max(_cdc_position) as _cdc_position, max(_cdc_seen_at) as _cdc_seen_at
        from ({{ cdc_truncates(table) }}) as all_truncates
        group by _cdc_origin
    ) as truncated on ranked._cdc_origin = truncated._cdc_origin
    where
        ranked._cdc_age = 1
        and ranked._cdc_op <> 'd'
        and (
            ranked._cdc_order >= coalesce(truncated._cdc_position, '')
            {#- A load row has no position, which the 0 after its epoch says, so only its time can place it. #}
            or (substring(ranked._cdc_order, 4, 1) = '0' and ranked._cdc_seen_at > truncated._cdc_seen_at)
        )
{%- endmacro %}


{#- Every change, with values that were not sent carried forward. Order by `_cdc_order`, then `_cdc_arrival`. -#}
{% macro cdc_changes(table, key, columns) -%}
    {%- set key_list = quoted_names(key) -%}
    {%- set others = quoted_names([
        '_cdc_op', '_cdc_order', '_cdc_arrival', '_cdc_origin', '_cdc_committed_at', '_cdc_seen_at',
        'tenant_id', 'business_date', '_etl_source_type', '_etl_batch_id'
    ]) -%}
    {%- set has_gaps -%}
        exists (
            select 1 from {{ source('kds_cdc', table) }} as gap
            where gap._cdc_op = 'u' and gap._cdc_unsent is not null and {{ cdc_same_key(key, 'gap', 'ordered') }}
        )
    {%- endset -%}
    {#- Few keys have gaps, and the others are spared a sort for each column. -#}
    select {{ quoted_names(key + columns) }}, {{ others }}
    from ({{ cdc_ordered(table, key) }}) as ordered
    where not {{ has_gaps }}
    union all
    select
        {{ key_list }},
        {%- for column in columns %}
        first_value({{ adapter.quote(column) }}) over (
            partition by {{ key_list }}, _cdc_sent_{{ loop.index }}
            order by _cdc_order, _cdc_arrival rows between unbounded preceding and current row
        ),
        {%- endfor %}
        {{ others }}
    from (
        select
            {%- for column in columns %}
            sum(case when _cdc_op = 'u' and strpos(_cdc_unsent, ',{{ column }},') > 0 then 0 else 1 end) over (
                partition by {{ key_list }}
                order by _cdc_order, _cdc_arrival rows between unbounded preceding and current row
            ) as _cdc_sent_{{ loop.index }},
            {%- endfor %}
            ordered.*
        from ({{ cdc_ordered(table, key) }}) as ordered
        where {{ has_gaps }}
    ) as counted
{%- endmacro %}


{#- Changes are ordered by position, with one exception. A transaction that was open when a snapshot began has an
    earlier position than the snapshot that lacks it. Such a snapshot row moves to just before that change. -#}
{% macro cdc_ordered(table, key) -%}
    select
        change.*,
        coalesce(
            left(overtaken._cdc_position, length(overtaken._cdc_position) - 1) || '0' || change._cdc_position,
            change._cdc_position
        ) as _cdc_order
    from {{ source('kds_cdc', table) }} as change
    left join (
        select _cdc_arrival, min(_cdc_position) as _cdc_position
        from (
            {%- for streamed, condition in [
                (source('kds_cdc', table), "later._cdc_op <> 'r' and " ~ cdc_same_key(key, 'later', 'copied')),
                ('(' ~ cdc_truncates(table) ~ ')', 'later._cdc_origin = copied._cdc_origin')
            ] %}
            select copied._cdc_arrival, later._cdc_position
            from {{ source('kds_cdc', table) }} as copied
            inner join ({{ cdc_snapshots() }}) as began
                on copied._cdc_origin = began._cdc_origin and copied._cdc_position = began._cdc_position
            inner join {{ streamed }} as later on {{ condition }}
            where
                copied._cdc_op = 'r'
                and later._cdc_position < copied._cdc_position
                and later._cdc_committed_at > began.began_at
                and {{ in_changed_keys(cdc_qualified(key, 'copied')) }}
            {{ 'union all' if not loop.last }}
            {%- endfor %}
        ) as overtaking
        group by _cdc_arrival
    ) as overtaken on change._cdc_arrival = overtaken._cdc_arrival
    where {{ in_changed_keys(cdc_qualified(key, 'change')) }}
{%- endmacro %}


{#- The keys whose rows the new batches may change: their own, and those that a truncate or a snapshot reorders. -#}
{% macro cdc_changed_keys(table, key) -%}
    {%- set key_list = cdc_qualified(key, 'change') | join(', ') -%}
    select {{ key_list }} from {{ source('kds_cdc', table) }} as change where {{ in_new_batches('change') }}
    union all
    select {{ key_list }}
    from {{ source('kds_cdc', table) }} as change
    inner join (
        select distinct mark._cdc_origin from ({{ cdc_truncates(table) }}) as mark where {{ in_new_batches('mark') }}
    ) as truncated on change._cdc_origin = truncated._cdc_origin
    union all
    select {{ key_list }}
    from {{ source('kds_cdc', table) }} as change
    inner join (
        select mark._cdc_origin, max(mark._cdc_position) as _cdc_position, min(mark._cdc_committed_at) as began_at
        from {{ source('kds_cdc', 'marks') }} as mark
        where mark._cdc_op = 'r' and {{ in_new_batches('mark') }}
        group by mark._cdc_origin
    ) as began on change._cdc_origin = began._cdc_origin
    where
        change._cdc_op <> 'r'
        and change._cdc_position < began._cdc_position
        and change._cdc_committed_at > began.began_at
{%- endmacro %}


{% macro cdc_truncates(table) -%}
    select * from {{ source('kds_cdc', 'marks') }} where _cdc_op = 't' and table_name = '{{ table }}'
{%- endmacro %}

{% macro cdc_snapshots() -%}
    select _cdc_origin, _cdc_position, min(_cdc_committed_at) as began_at
    from {{ source('kds_cdc', 'marks') }}
    where _cdc_op = 'r'
    group by _cdc_origin, _cdc_position
{%- endmacro %}

{% macro cdc_qualified(columns, alias) -%}
    {%- set qualified = [] -%}
    {%- for column in columns %}{% do qualified.append(alias ~ '.' ~ adapter.quote(column)) %}{% endfor -%}
    {{ return(qualified) }}
{%- endmacro %}

{% macro cdc_same_key(key, left, right) -%}
    {% for column in key -%}
        {{ left }}.{{ adapter.quote(column) }} = {{ right }}.{{ adapter.quote(column) }}{{ ' and ' if not loop.last }}
    {%- endfor %}
{%- endmacro %}
