{{ config(materialized='table', meta={'source': 'door_counter', 'replace_by': 'partition'}) }}

with pulls as (
    select counts.*, rank() over (partition by counts.business_date order by counts.pull_number desc) as newness
    from {{ source('door_counter', 'counts') }} as counts
    where {{ in_partition('counts') }}
)

select location_id, business_date as service_date, guests, tenant_id, business_date, _etl_source_type, _etl_batch_id
from pulls
where newness = 1
