title: Square transactions
shape: orders
columns:
  location: Location
  date: Date
  time: Time
  time_zone: Time Zone
  order_id: {header: Transaction ID, required: true}
  channel: Dining Option
  net_sales: Net Sales
  tax: Tax
  # The item detail has no such column, which tells the two apart.
  collected: {header: Total Collected, type: decimal, required: header}
  event_type: Event Type
  status: Transaction Status
  is_refund: {sql: "lower(event_type) = 'refund' or collected < 0"}
  is_voided: {sql: "lower(status) = 'voided'"}
