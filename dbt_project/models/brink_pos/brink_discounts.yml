models:
  - name: brink_discounts
    description: One row per discount or promotion of an order. Its name is not kept, since it may be an employee's.
    config:
      materialized: table
      meta: {source: brink_pos, replace_by: partition}
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: brink_discounts_has_its_grain
          arguments: {columns: [location_id, business_date, order_id, kind, line_id]}
          config: {severity: warn}
    columns:
      - name: location_id
        data_type: varchar(256)
        description: "{{ doc('location_id') }}"
      - name: order_id
        data_type: varchar(256)
        description: The order.
      - name: kind
        data_type: varchar(16)
        description: Either discount or promotion.
      - name: line_id
        data_type: varchar(256)
        description: Unique within its order and kind.
      - name: definition_id
        data_type: varchar(256)
        description: The discount or promotion in Brink's settings.
      - name: amount
        data_type: decimal(18,6)
        description: Positive, and already taken off net sales.
      - name: is_live
        data_type: boolean
        description: It is not deleted, and its order is not empty.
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
