models:
  - name: exported_orders
    description: One row per row of the exports whose contracts have the shape `orders`, such as Square's transactions.
    config:
      materialized: table
      meta: {source: file_drop, replace_by: [location_id, service_date]}
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: exported_orders_has_its_grain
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
      - name: contract
        data_type: varchar(48)
        description: The contract that read its file.
      - name: order_id
        data_type: varchar(256)
        description: The POS's id. Rows of one day that share it are one order.
      - name: opened_at
        data_type: timestamp
        description: In UTC. Null if the file has only a date.
      - name: channel
        data_type: varchar(1024)
        description: How it was served.
      - name: net_sales
        data_type: decimal(18,4)
        description: After discounts and before tax.
      - name: tax
        data_type: decimal(18,4)
        description: The tax.
      - name: is_voided
        data_type: boolean
        description: False if the export does not say.
      - name: is_refund
        data_type: boolean
        description: If the export does not say, whether net_sales is negative.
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
