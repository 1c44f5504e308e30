{#- The rows of every `vendor_<vendor>__<shape>`. kds-etl finds those models, and lists them in KDS_ETL_DBT_VENDORS.
    models/intermediate/_shapes.md describes the columns. -#}
{% macro all_vendors(shape) -%}
    {%- for model in vendor_models()
        if model.endswith('__' ~ shape) and model not in ('kds__tickets', 'synthetic__tickets') %}
    {{ vendor_rows(model.rpartition('__')[0], shape) }}
    {{ 'union all' if not loop.last }}
    {%- endfor %}
{%- endmacro %}


{% macro vendor_models() -%}
    {%- set shipped = 'brink__days brink__items brink__orders brink__tickets exported__days exported__orders '
        ~ 'exported__shifts exported__tickets kds__items square__items square__orders toast__orders toast__tickets' -%}
    {{ return(env_var('KDS_ETL_DBT_VENDORS', shipped).split()) }}
{%- endmacro %}


{#- One vendor's rows, with the shape's own types and order. -#}
{% macro vendor_rows(vendor, shape) -%}
    {%- set shared = {'source_type': 'varchar(32)', 'location_id': 'varchar(256)', 'service_date': 'date'} -%}
    {%- set shapes = {
        'tickets': {
            'ticket_id': 'varchar(256)', 'order_id': 'varchar(256)', 'id_repeats_daily': 'boolean',
            'station': 'varchar(1024)', 'is_expo': 'boolean', 'channel': 'varchar(256)',
            'fired_at': 'timestamp', 'bumped_at': 'timestamp',
            'ticket_seconds': 'bigint', 'target_seconds': 'integer', 'is_voided': 'boolean',
        },
        'orders': {
            'order_key': 'varchar(256)', 'order_id': 'varchar(256)', 'id_repeats_daily': 'boolean',
            'id_held_from': 'timestamp', 'id_held_until': 'timestamp',
            'channel': 'varchar(256)', 'opened_at': 'timestamp',
            'net_sales': 'decimal(18, 4)', 'tax': 'decimal(18, 4)', 'is_empty': 'boolean', 'is_counted': 'boolean',
        },
        'shifts': {
            'shift_id': 'varchar(256)', 'job_title': 'varchar(1024)',
            'clocked_in_at': 'timestamp', 'clocked_out_at': 'timestamp',
            'is_auto_clock_out': 'boolean', 'payable_hours': 'decimal(18, 4)',
        },
        'items': {'order_id': 'varchar(256)', 'item': 'varchar(1024)', 'quantity': 'double precision'},
        'days': {'is_whole': 'boolean'},
    } -%}
    select
        {%- for name, type in dict(shared, **shapes[shape]).items() %}
        cast({{ name }} as {{ type }}) as {{ name }}{{ ',' if not loop.last }}
        {%- endfor %}
    from {{ ref('vendor_' ~ vendor ~ '__' ~ shape) }}
{%- endmacro %}
