models:
  - name: vendor_kds__tickets
    description: "The KDS's tickets, with their stations. {{ doc('tickets_shape') }}"
  - name: vendor_brink__tickets
    description: "Brink's sends to kitchen queues. {{ doc('tickets_shape') }}"
  - name: vendor_toast__tickets
    description: "Toast's kitchen timings. {{ doc('tickets_shape') }}"
  - name: vendor_synthetic__tickets
    description: "Simulated tickets, for locations that have no real one. {{ doc('tickets_shape') }}"
  - name: vendor_brink__orders
    description: "Brink's orders. {{ doc('orders_shape') }}"
  - name: vendor_toast__orders
    description: "Toast's orders. {{ doc('orders_shape') }}"
  - name: vendor_square__orders
    description: "Square's items, summed for each transaction that its other export lacks. {{ doc('orders_shape') }}"
  - name: vendor_exported__orders
    description: "The orders of contracts that have a shape. {{ doc('orders_shape') }}"
  - name: vendor_exported__tickets
    description: "The tickets of contracts that have a shape. {{ doc('tickets_shape') }}"
  - name: vendor_exported__shifts
    description: "The shifts of contracts that have a shape. {{ doc('shifts_shape') }}"
  - name: vendor_exported__days
    description: "The days within a longer export, and those whose reported sales are zero. {{ doc('days_shape') }}"
  - name: vendor_brink__days
    description: "The days that have been pulled from Brink. {{ doc('days_shape') }}"
  - name: vendor_kds__items
    description: "The items on the KDS's tickets. {{ doc('items_shape') }}"
  - name: vendor_brink__items
    description: "The entries of Brink's orders. {{ doc('items_shape') }}"
  - name: vendor_square__items
    description: "The lines of Square's item detail. {{ doc('items_shape') }}"
