{{ export_changed_days('toast_orders') }}
