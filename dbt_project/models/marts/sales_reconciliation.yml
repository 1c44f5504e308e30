models:
  - name: sales_reconciliation
    description: One row per location and day for which the POS's own net sales are loaded, beside the sum of its orders.
    config:
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: sales_reconciliation_has_its_grain
          arguments: {columns: [location_id, service_date]}
          config: {tags: [development]}
    columns:
      - name: source_type
        data_type: varchar(32)
        description: "{{ doc('source_type') }}"
      - name: location_id
        data_type: varchar(256)
        description: "{{ doc('location_id') }}"
      - name: service_date
        data_type: date
        description: "{{ doc('service_date') }}"
      - name: net_sales
        data_type: decimal(18,4)
        description: The sum of the orders. Null if none is loaded.
      - name: reported_net_sales
        data_type: decimal(18,4)
        description: The POS's own figure.
      - name: difference
        data_type: decimal(18,4)
        description: Ours less theirs.
      - name: refunds
        data_type: decimal(18,4)
        description: The refunds that the POS has taken off its figure.
      - name: cause
        data_type: varchar(16)
        description: Null if they agree. Otherwise `refunds` if those are the whole difference, `no orders` or `unknown`.
