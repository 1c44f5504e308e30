{{ export_changed_days('toast_kitchen_timings') }}
