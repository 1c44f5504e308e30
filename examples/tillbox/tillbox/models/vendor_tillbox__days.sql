{{ pulled_days('tillbox', operation='orders') }}
