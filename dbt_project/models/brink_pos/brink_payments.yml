models:
  - name: brink_payments
    description: One row per payment, deleted ones included. No card or cardholder is kept.
    config:
      materialized: table
      meta: {source: brink_pos, replace_by: partition}
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: brink_payments_has_its_grain
          arguments: {columns: [location_id, business_date, order_id, payment_id]}
          config: {severity: warn}
    columns:
      - name: location_id
        data_type: varchar(256)
        description: "{{ doc('location_id') }}"
      - name: order_id
        data_type: varchar(256)
        description: The order.
      - name: payment_id
        data_type: varchar(256)
        description: Unique within its order.
      - name: tender_id
        data_type: varchar(256)
        description: The means of payment.
      - name: amount
        data_type: decimal(18,4)
        description: The amount paid.
      - name: tip_amount
        data_type: decimal(18,4)
        description: Tips are outside sales.
      - name: is_deleted
        data_type: boolean
        description: Brink's flag.
      - name: is_live
        data_type: boolean
        description: It is not deleted.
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
