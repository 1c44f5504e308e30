models:
  - name: kitchen_staffing
    description: One row per location and local quarter hour in which someone was on the clock or a ticket was fired.
    config:
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: kitchen_staffing_has_its_grain
          arguments: {columns: [location_id, quarter_hour]}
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
      - name: quarter_hour
        data_type: timestamp
        description: Its start, in UTC.
      - name: quarter_hour_local
        data_type: timestamp
        description: The same on the location's clock. When the clocks go back, four of these come twice.
      - name: kitchen_staff
        data_type: double precision
        description: The mean number of people on the clock in kitchen jobs. Null if the settings list none.
      - name: staff
        data_type: double precision
        description: The same for all jobs. Both are null on a day whose shifts are not loaded.
      - name: estimated_staff
        data_type: double precision
        description: The part of staff that comes from shifts whose end is not known.
      - name: tickets
        data_type: bigint
        description: Those fired, at all stations.
      - name: p50_seconds
        data_type: double precision
        description: Their continuous median.
