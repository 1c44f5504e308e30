{{ export_changed_days('square_items') }}
