models:
  - name: reported_sales
    description: One row per location and day, with the POS's own totals from the latest file that has them.
    config:
      materialized: table
      meta: {source: file_drop, replace_by: [location_id, service_date]}
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: reported_sales_has_its_grain
          arguments: {columns: [location_id, service_date]}
    columns:
      - name: location_id
        data_type: varchar(256)
        description: "{{ doc('location_id') }}"
      - name: service_date
        data_type: date
        description: "{{ doc('service_date') }}"
      - name: net_sales
        data_type: decimal(18,4)
        description: The POS's own figure.
      - name: refunds
        data_type: decimal(18,4)
        description: What it has taken off for the day's refunds, as a positive amount. Null if the file does not say.
      - name: file_name
        data_type: varchar(1024)
        description: "{{ doc('file_name') }}"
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
