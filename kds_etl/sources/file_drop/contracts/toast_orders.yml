title: Toast order details
columns:
  location: {header: Location, type: id}
  order_number: {header: "Order #", aliases: [Order Number, Order No], type: id, required: header}
  opened_at: {header: Opened, type: timestamp, required: true}
  closed_at: {header: Closed, type: timestamp, severity: warning}
  guests: {header: "# of Guests", aliases: [Guests], type: integer, severity: warning}
  revenue_center: {header: Revenue Center}
  dining_option: {header: Dining Options, aliases: [Dining Option]}
  discount: {header: Discount Amount, type: decimal}
  net_sales: {header: Amount, type: decimal, required: true}
  tax: {header: Tax, type: decimal}
  tip: {header: Tip, type: decimal}
  gratuity: {header: Gratuity, type: decimal}
  is_voided: {header: Voided, type: boolean}
rules:
  # Toast numbers an order only once it has something on it.
  - {rule: required, column: order_number, unless: net_sales = 0}
  - {rule: range, column: guests, min: 0, severity: warning}
  - rule: unique
    columns: [location, order_number, opened_at]
    severity: warning
    remediation: Every copy counts as an order. If they are one order, delete the extra rows.
load:
  # Order Id is no key: Excel turns every one into 5E+17.
  key: [order_number, opened_at]
  order: order_number
  time: opened_at
  location: location
  money: net_sales
