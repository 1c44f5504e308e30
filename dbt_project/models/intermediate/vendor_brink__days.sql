{{ pulled_days('brink_pos', 'GetOrders') }}
