models:
  - name: kitchen_tickets
    description: >
      One row per ticket from any source. Voided ones are left out, and so are other sources' tickets of an order that
      kds_cdc has. Rows of synthetic_kds are simulated, and show only for a location with no real ticket.
    config:
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: kitchen_tickets_has_its_grain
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
        description: Unique within its source and location.
      - name: order_id
        data_type: varchar(256)
        description: The POS's id of the order.
      - name: station
        data_type: varchar(1024)
        description: The station's name, after any renaming in the settings.
      - name: is_expo
        data_type: boolean
        description: Whether it is an expediter, whose time includes waiting for the prep stations.
      - name: channel
        data_type: varchar(256)
        description: How the order is served, as the source names it.
      - name: fired_at
        data_type: timestamp
        description: When it appeared at the station, in UTC.
      - name: fired_at_local
        data_type: timestamp
        description: The same on the location's clock.
      - name: bumped_at
        data_type: timestamp
        description: When it was done, in UTC.
      - name: ticket_seconds
        data_type: bigint
        description: From fire to bump. Null if it is unfinished, or the bump came first.
      - name: target_seconds
        data_type: integer
        description: Its source's own target, or else the one that the settings give its station, channel or kitchen.
      - name: is_late
        data_type: boolean
        description: Whether it took longer than the target. Null without a time or a target.
