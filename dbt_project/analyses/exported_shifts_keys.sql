{{ export_changed_days('shaped_shifts') }}
