models:
  - name: ticket_details
    description: One row per row of kitchen_tickets, with the parts of its time where its source has them.
    config:
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: ticket_details_has_its_grain
          arguments: {columns: [source_type, location_id, service_date, ticket_id]}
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
      - name: ticket_id
        data_type: varchar(256)
        description: As in kitchen_tickets.
      - name: order_id
        data_type: varchar(256)
        description: The POS's id of the order.
      - name: station
        data_type: varchar(1024)
        description: The station's name.
      - name: is_expo
        data_type: boolean
        description: Whether it is an expediter.
      - name: fired_at_local
        data_type: timestamp
        description: When it appeared at the station, on the location's clock.
      - name: ticket_seconds
        data_type: bigint
        description: From fire to bump.
      - name: wait_seconds
        data_type: bigint
        description: From fire to start.
      - name: cook_seconds
        data_type: bigint
        description: From start to bump.
      - name: window_seconds
        data_type: bigint
        description: For expo, from the order's last prep bump before it to its own.
      - name: recall_count
        data_type: integer
        description: How often it was brought back. Null if its source does not say.
      - name: is_left_on_screen
        data_type: boolean
        description: Whether a later ticket there was bumped 15 minutes before it, or it was one of three or more that were fired over 10 minutes and bumped in one.
