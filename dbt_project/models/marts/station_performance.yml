models:
  - name: station_performance
    description: One row per station and service date. Percentiles cannot be averaged over rows; use kitchen_tickets for that.
    config:
      contract: {enforced: true}
    data_tests:
      - holds:
          name: station_performance_adds_up
          arguments: {condition: "late_tickets <= timed_tickets and timed_tickets <= tickets"}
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
      - name: tickets
        data_type: bigint
        description: Tickets fired and not voided.
      - name: timed_tickets
        data_type: bigint
        description: Those that have a ticket_seconds.
      - name: p50_seconds
        data_type: double precision
        description: The continuous median of ticket_seconds.
      - name: p90_seconds
        data_type: double precision
        description: The continuous 90th percentile of ticket_seconds.
      - name: target_seconds
        data_type: integer
        description: The highest of its tickets' targets.
      - name: late_tickets
        data_type: bigint
        description: Timed tickets that took longer than the target.
