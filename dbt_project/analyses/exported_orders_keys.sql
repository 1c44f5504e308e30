{{ export_changed_days('shaped_orders') }}
