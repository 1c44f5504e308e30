models:
  - name: kitchen_load
    description: One row per station and local quarter hour in which tickets were fired.
    config:
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: kitchen_load_has_its_grain
          arguments: {columns: [source_type, location_id, service_date, station, is_expo, quarter_hour_local]}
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
      - name: station
        data_type: varchar(1024)
        description: The station's name.
      - name: is_expo
        data_type: boolean
        description: Whether it is an expediter, whose time includes waiting for the prep stations.
      - name: quarter_hour_local
        data_type: timestamp
        description: The start of the quarter hour, on the location's clock.
      - name: tickets
        data_type: bigint
        description: Tickets fired and not voided.
      - name: p50_seconds
        data_type: double precision
        description: The continuous median of ticket_seconds.
