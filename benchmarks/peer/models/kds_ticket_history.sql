select
    * exclude (id, lsn, ts_ms, deleted), id::varchar as ticket_id, deleted as is_deleted, epoch_ms(ts_ms) as changed_at,
    row_number() over (partition by location_id, id order by lsn) as version,
    (timezone('America/Chicago', epoch_ms(ts_ms)::timestamptz) - interval 4 hour)::date as service_date
from (select distinct on (location_id, id, lsn) * from kds.ticket_changes)
