{{ cdc_changed_keys('tickets', ['location_id', 'id']) }}
