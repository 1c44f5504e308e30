models:
  - name: toast_orders
    description: One row per row of Toast's order export.
    config:
      materialized: table
      meta: {source: file_drop, replace_by: [location_id, service_date]}
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: toast_orders_has_its_grain
          arguments: {columns: [location_id, service_date, row_id]}
    columns:
      - name: location_id
        data_type: varchar(256)
        description: "{{ doc('location_id') }}"
      - name: service_date
        data_type: date
        description: "{{ doc('service_date') }}"
      - name: row_id
        data_type: varchar(48)
        description: "{{ doc('row_id') }}"
      - name: order_number
        data_type: varchar(256)
        description: Toast's number of the order, which starts again each day.
      - name: opened_at
        data_type: timestamp
        description: When it was opened, in UTC.
      - name: closed_at
        data_type: timestamp
        description: When it was closed, in UTC.
      - name: guests
        data_type: bigint
        description: The number of guests.
      - name: revenue_center
        data_type: varchar(1024)
        description: The part of the restaurant that sold it.
      - name: dining_option
        data_type: varchar(1024)
        description: How it was served.
      - name: discount
        data_type: decimal(18,2)
        description: The discounts, which net_sales is net of.
      - name: net_sales
        data_type: decimal(18,2)
        description: Toast's Amount, which is before tax and tips.
      - name: tax
        data_type: decimal(18,2)
        description: The tax.
      - name: tip
        data_type: decimal(18,2)
        description: The tip.
      - name: gratuity
        data_type: decimal(18,2)
        description: The service charge.
      - name: is_voided
        data_type: boolean
        description: Whether it was voided. False if the export does not say.
      - name: file_name
        data_type: varchar(1024)
        description: "{{ doc('file_name') }}"
      - name: file_line
        data_type: bigint
        description: "{{ doc('file_line') }}"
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
