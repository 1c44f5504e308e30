title: Square item detail
columns:
  location: {header: Location, type: id}
  sold_date: {header: Date, type: date, required: true}
  sold_time: {header: Time, type: time, required: true}
  time_zone: {header: Time Zone, type: time_zone}
  transaction_id: {header: Transaction ID, type: id, required: true}
  event_type: {header: Event Type}
  category: {header: Category}
  item: {header: Item, required: header}
  price_point: {header: Price Point Name}
  sku: {header: SKU}
  modifiers: {header: Modifiers Applied}
  dining_option: {header: Dining Option}
  quantity: {header: Qty, aliases: [Quantity], type: decimal, scale: 5}
  gross_sales: {header: Gross Sales, aliases: [Product Sales], type: decimal}
  discount: {header: Discounts, type: decimal}
  net_sales: {header: Net Sales, type: decimal, required: true}
  tax: {header: Tax, type: decimal}
rules:
  - {rule: allowed, column: event_type, values: [Payment, Refund], severity: warning}
  - rule: condition
    column: net_sales
    sql: net_sales = gross_sales + discount
    severity: warning
    message: Net Sales is not Gross Sales plus Discounts.
    remediation: Net Sales counts as it stands. Export the report again if it was edited by mistake.
load:
  key: [transaction_id, item, sold_date]
  order: transaction_id
  time: [sold_date, sold_time]
  time_zone: time_zone
  location: location
  money: net_sales
