models:
  - name: int_kds__tickets
    description: "The KDS's tickets, with their stations. {{ doc('tickets_shape') }}"
  - name: int_brink__tickets
    description: "Brink's sends to kitchen queues. {{ doc('tickets_shape') }}"
  - name: int_toast__tickets
    description: "Toast's kitchen timings. {{ doc('tickets_shape') }}"
  - name: int_synthetic__tickets
    description: "Simulated tickets, for locations that have no real one. {{ doc('tickets_shape') }}"
  - name: int_brink__orders
    description: "Brink's orders. {{ doc('orders_shape') }}"
  - name: int_toast__orders
    description: "Toast's orders. {{ doc('orders_shape') }}"
  - name: int_square__orders
    description: "Square's items, summed for each transaction. {{ doc('orders_shape') }}"
