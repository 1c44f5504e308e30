{{ cdc_changed_keys('stations', ['location_id', 'id']) }}
