models:
  - name: labor_shifts
    description: One row per shift from any source. It has no names.
    config:
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: labor_shifts_has_its_grain
          arguments: {columns: [source_type, location_id, service_date, shift_id]}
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
      - name: shift_id
        data_type: varchar(256)
        description: Unique within its source, location and day.
      - name: job_title
        data_type: varchar(1024)
        description: As the POS names it.
      - name: is_kitchen
        data_type: boolean
        description: Whether the settings' `jobs` have its title. Null if they list none.
      - name: clocked_in_at
        data_type: timestamp
        description: In UTC. Its trading day is the shift's.
      - name: clocked_out_at
        data_type: timestamp
        description: In UTC, as exported.
      - name: is_auto_clock_out
        data_type: boolean
        description: Whether the POS ended it. Null if the export does not say.
      - name: is_end_known
        data_type: boolean
        description: False if it is open, was ended by the POS or lasts over 16 hours.
      - name: is_early_start
        data_type: boolean
        description: >-
          Whether it began in its day's last three hours and reached the next. A day with only such shifts is
          known from the next day's export alone, so its labor is unknown.
      - name: payable_hours
        data_type: decimal(18,4)
        description: As exported, or else its length less unpaid breaks.
