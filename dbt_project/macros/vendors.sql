{#- The rows of every `int_<vendor>__tickets`, or `int_<vendor>__orders`. A vendor of your own is named in
    `own_vendors` of dbt_project.yml. models/intermediate/_shapes.md describes the columns. -#}
{% macro all_vendors(shape) -%}
    {%- set shipped = {'tickets': ['brink', 'toast'], 'orders': ['brink', 'toast', 'square']} -%}
    {%- for vendor in shipped[shape] + var('own_vendors', {}).get(shape, []) %}
    {{ vendor_rows(vendor, shape) }}
    {{ 'union all' if not loop.last }}
    {%- endfor %}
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
    } -%}
    select
        {%- for name, type in dict(shared, **shapes[shape]).items() %}
        cast({{ name }} as {{ type }}) as {{ name }}{{ ',' if not loop.last }}
        {%- endfor %}
    from {{ ref('int_' ~ vendor ~ '__' ~ shape) }}
{%- endmacro %}
