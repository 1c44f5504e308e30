models:
  - name: brink_orders
    description: One row per order.
    config:
      materialized: table
      meta: {source: brink_pos, replace_by: partition}
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: brink_orders_has_its_grain
          arguments: {columns: [location_id, business_date, order_id]}
    columns:
      - name: location_id
        data_type: varchar(256)
        description: "{{ doc('location_id') }}"
      - name: order_id
        data_type: varchar(256)
        description: Brink's 64-bit id, which kitchen tickets carry too.
      - name: order_number
        data_type: varchar(256)
        description: The number on the receipt. It is not unique.
      - name: destination_id
        data_type: varchar(256)
        description: The channel. brink_names names it.
      - name: terminal_id
        data_type: varchar(256)
        description: The register.
      - name: opened_at
        data_type: timestamp
        description: In UTC.
      - name: first_sent_at
        data_type: timestamp
        description: The first send to the kitchen, in UTC.
      - name: closed_at
        data_type: timestamp
        description: In UTC. Null while the order is open.
      - name: modified_at
        data_type: timestamp
        description: The last change at Brink, in UTC.
      - name: is_closed
        data_type: boolean
        description: Whether it has been paid or closed.
      - name: is_refund
        data_type: boolean
        description: A refund's amounts are negative already.
      - name: is_empty
        data_type: boolean
        description: Brink does not count it, since all its entries were voided or deleted.
      - name: gross_sales
        data_type: decimal(18,4)
        description: Brink's own figure, before discounts.
      - name: net_sales
        data_type: decimal(18,4)
        description: Brink's own figure, after discounts and before tax.
      - name: subtotal
        data_type: decimal(18,4)
        description: Brink's own figure.
      - name: tax
        data_type: decimal(18,4)
        description: Brink's own figure.
      - name: total
        data_type: decimal(18,4)
        description: Brink's own figure, with tax.
      - name: service_date
        data_type: date
        description: Brink's business date, so that totals agree with its reports.
      - name: tenant_id
        data_type: varchar(64)
        description: "{{ doc('tenant_id') }}"
      - name: business_date
        data_type: date
        description: "{{ doc('business_date') }}"
      - name: _etl_source_type
        data_type: varchar(32)
        description: "{{ doc('source_type') }}"
      - name: _etl_batch_id
        data_type: varchar(40)
        description: "{{ doc('etl_batch_id') }}"
