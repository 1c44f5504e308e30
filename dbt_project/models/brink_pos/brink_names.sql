with ranked as (
    select
        names.*,
        row_number() over (
            partition by names.location_id, names.kind, names.id order by names.pull_number desc
        ) as newness
    from {{ source('brink_pos', 'names') }} as names
)

select
    location_id,
    kind,
    id,
    name,
    tenant_id,
    business_date,
    _etl_source_type,
    _etl_batch_id
from ranked
where newness = 1
