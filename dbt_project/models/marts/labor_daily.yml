models:
  - name: labor_daily
    description: One row per location and day that has shifts. A day with no row is unknown, not zero.
    config:
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: labor_daily_has_its_grain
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
      - name: shifts
        data_type: bigint
        description: Those that began on the day.
      - name: payable_hours
        data_type: decimal(18,4)
        description: As exported, automatic clock-outs included.
      - name: kitchen_hours
        data_type: decimal(18,4)
        description: Those of kitchen jobs. Null if the settings list none.
      - name: unended_shifts
        data_type: bigint
        description: Those whose end is not known.
      - name: unended_hours
        data_type: decimal(18,4)
        description: Their part of payable_hours.
      - name: net_sales
        data_type: decimal(18,4)
        description: Null if none are loaded, or if all of the day's shifts are early starts for the next.
      - name: sales_per_labor_hour
        data_type: decimal(18,4)
        description: net_sales over payable_hours. For several days, divide the sums.
