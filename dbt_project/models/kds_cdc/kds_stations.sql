with stations as (
    {{ cdc_current_rows('stations', key=['location_id', 'id'], columns=['name', 'kind', 'target_seconds']) }}
)

select
    location_id,
    id as station_id,
    name,
    kind,
    target_seconds,
    tenant_id,
    business_date,
    _etl_source_type,
    _etl_batch_id
from stations
