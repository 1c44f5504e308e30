select location_id, id::varchar as station_id, name, kind, target_seconds from kds.stations
