{{ config(materialized='table', meta={'source': 'tillbox', 'replace_by': 'partition'}) }}

{{ pulled_rows('tillbox', 'orders', operation='orders') }}
