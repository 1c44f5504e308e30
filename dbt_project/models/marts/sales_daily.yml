models:
  - name: sales_daily
    description: One row per source, location and trading day.
    config:
      contract: {enforced: true}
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
      - name: orders
        data_type: bigint
        description: Orders that are not voided or empty. Null if only the POS's own total is loaded.
      - name: net_sales
        data_type: decimal(18,4)
        description: The sum of the orders, after discounts and before tax and tips. Toast's orders lack refunds.
      - name: tax
        data_type: decimal(18,4)
        description: Null if the source does not give it.
      - name: reported_net_sales
        data_type: decimal(18,4)
        description: The POS's own figure for the day, where one was loaded.
