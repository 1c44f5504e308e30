title: Toast time entries
shape: shifts
columns:
  location: Location
  job_title: {header: Job Title, required: header}
  clocked_in_at: In Date
  # Blank while the shift goes on.
  clocked_out_at: {header: Out Date, required: header}
  is_auto_clock_out: Auto Clock-out
  total_hours: Total Hours
  unpaid_break_hours: Unpaid Break Time
  payable_hours: {header: Payable Hours, required: header}
