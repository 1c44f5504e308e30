models:
  - name: ticket_matching
    description: One row per source of tickets, location and day, with how many tickets belong to no order in pos_orders.
    config:
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: ticket_matching_has_its_grain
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
      - name: tickets
        data_type: bigint
        description: Rows in kitchen_tickets.
      - name: unmatched_tickets
        data_type: bigint
        description: Those that match no order, and so are missing from order_fulfillment.
