models:
  - name: sales_coverage
    description: One row per source of sales, location and day, from the location's first day to the source's latest.
    config:
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: sales_coverage_has_its_grain
          arguments: {columns: [source_type, location_id, service_date]}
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
      - name: state
        data_type: varchar(16)
        description: "`traded`; `closed` if it is known to have had no sales; `partial` if it was last pulled before it was over; or `missing`."
