{#- From a staging log of changes to rows. A row is a function of all the changes to its key, in any arrival order.
    The loader has decided their order, and which truncates and snapshots count. -#}

{#- The live rows of a captured table. `key` is in the order of the model's `replace_by`. -#}
{% macro cdc_current_rows(table, key, columns) -%}
    {%- set key_list = quoted_names(key) -%}
    select ranked.*
    from ({{ cdc_changes(table, key, columns, only_newest=true) }}) as ranked
    left join ({{ cdc_cutoffs(table) }} and _cdc_op = 't') as truncated on ranked._cdc_origin = truncated._cdc_origin
    left join ({{ cdc_cutoffs(table) }} and _cdc_op = 'r') as copied on ranked._cdc_origin = copied._cdc_origin
    left join (
        select {{ key_list }}, max(_cdc_position) as _cdc_position
        from {{ source('kds_cdc', table) }}
        where _cdc_op = 'k'
        group by {{ key_list }}
    ) as set_aside on {{ cdc_same_key(key, 'ranked', 'set_aside') }}
    {#- As one condition it cannot be moved next to `_cdc_age = 1`, where it would bring DuckDB's sort back. #}
    where case when ranked._cdc_op = 'd' then false else
        (
            truncated._cdc_position is null
            or (
                ranked._cdc_order >= truncated._cdc_position
                and ranked._cdc_order <> coalesce(truncated.overtaken_snapshot, '')
            )
            {#- A load row has no position, which the 0 after its epoch says, so only its time can place it. #}
            or (substring(ranked._cdc_order, 4, 1) = '0' and ranked._cdc_seen_at > truncated._cdc_seen_at)
        )
        and (
            copied._cdc_position is null
            or ranked._cdc_order >= copied._cdc_position
            or ranked._cdc_committed_at > copied._cdc_committed_at
            or ranked._cdc_seen_at > copied._cdc_seen_at
            or set_aside._cdc_position >= copied._cdc_position
        )
    end
{%- endmacro %}


{#- Every change, with values that were not sent carried forward. Order by `_cdc_order`, then `_cdc_arrival`. -#}
{% macro cdc_changes(table, key, columns, only_newest=false) -%}
    {%- set key_list = quoted_names(key) -%}
    {%- set others = quoted_names([
        '_cdc_op', '_cdc_order', '_cdc_arrival', '_cdc_origin', '_cdc_committed_at', '_cdc_seen_at',
        'tenant_id', 'business_date', '_etl_source_type', '_etl_batch_id'
    ]) -%}
    {%- set ordered -%}
        select change.*, coalesce(change._cdc_moved_to, change._cdc_position) as _cdc_order
        from {{ source('kds_cdc', table) }} as change
        where change._cdc_left_out is null and {{ in_changed_keys(cdc_qualified(key, 'change')) }}
    {%- endset -%}
    {%- set has_gaps -%}
        exists (
            select 1 from {{ source('kds_cdc', table) }} as gap
            where gap._cdc_op = 'u' and gap._cdc_unsent is not null and {{ cdc_same_key(key, 'gap', 'ordered') }}
        )
    {%- endset -%}
    {%- set carried -%}
        select
            {{ key_list }},
            {%- for column in columns %}
            first_value({{ adapter.quote(column) }}) over (
                partition by {{ key_list }}, _cdc_sent_{{ loop.index }}
                order by _cdc_order, _cdc_arrival rows between unbounded preceding and current row
            ) as {{ adapter.quote(column) }},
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
            from ({{ ordered }}) as ordered
            where {{ has_gaps }}
        ) as counted
    {%- endset -%}
    {#- Few keys have gaps, and the others are spared a sort for each column. They are ranked directly on the log,
        since DuckDB then reads the other columns of the newest changes alone. -#}
    select {{ quoted_names(key + columns) }}, {{ others }}
    from ({{ cdc_newest(ordered, key) if only_newest else ordered }}) as ordered
    where not {{ has_gaps }}
    union all
    select {{ quoted_names(key + columns) }}, {{ others }}
    from ({{ cdc_newest(carried, key) if only_newest else carried }}) as carried
{%- endmacro %}


{% macro cdc_newest(changes, key) -%}
    select * from (
        select
            changes.*,
            row_number() over (
                partition by {{ quoted_names(key) }} order by {{ descending(['_cdc_order', '_cdc_arrival']) }}
            ) as _cdc_age
        from ({{ changes }}) as changes
    ) as aged
    where _cdc_age = 1
{%- endmacro %}


{#- The keys whose rows the new batches may change: their own, and those of an origin with a new cutoff. -#}
{% macro cdc_changed_keys(table, key) -%}
    {%- set key_list = cdc_qualified(key, 'change') | join(', ') -%}
    select {{ key_list }} from {{ source('kds_cdc', table) }} as change where {{ in_new_batches('change') }}
    union all
    select {{ key_list }}
    from {{ source('kds_cdc', table) }} as change
    inner join (
        select distinct cutoff._cdc_origin from ({{ cdc_cutoffs(table) }}) as cutoff where {{ in_new_batches('cutoff') }}
    ) as cut on change._cdc_origin = cut._cdc_origin
{%- endmacro %}


{% macro cdc_cutoffs(table) -%}
    select * from {{ source('kds_cdc', 'cutoffs') }} where table_name = '{{ table }}'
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
