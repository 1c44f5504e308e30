models:
  - name: kds_ticket_history
    description: One row per distinct change to a ticket, with the ticket as that change left it.
    config:
      materialized: table
      meta: {source: kds_cdc, replace_by: [location_id, ticket_id]}
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: kds_ticket_history_has_its_grain
          arguments: {columns: [location_id, ticket_id, version]}
    columns:
      - name: location_id
        data_type: varchar(256)
        description: "{{ doc('location_id') }}"
      - name: ticket_id
        data_type: varchar(256)
        description: The KDS's id of the ticket.
      - name: version
        data_type: integer
        description: From 1, in the order of the source's log.
      - name: is_deleted
        data_type: boolean
        description: Whether the change deleted the ticket. Its captured columns are then null.
      - name: changed_at
        data_type: timestamp
        description: When the change was committed, or else first seen, in UTC.
      - name: order_id
        data_type: varchar(256)
        description: The POS's id of the order.
      - name: send_number
        data_type: integer
        description: Which round or course of the order this is.
      - name: station_id
        data_type: varchar(256)
        description: The station that shows the ticket.
      - name: channel
        data_type: varchar(256)
        description: How the order is served, as the KDS names it.
      - name: fired_at
        data_type: timestamp
        description: When it appeared at the station, in UTC.
      - name: started_at
        data_type: timestamp
        description: When a cook began it, in UTC.
      - name: bumped_at
        data_type: timestamp
        description: When it was last bumped, in UTC. A recall clears it.
      - name: voided_at
        data_type: timestamp
        description: When it was cancelled, in UTC.
      - name: recall_count
        data_type: integer
        description: How often it was brought back after a bump.
      - name: service_date
        data_type: date
        description: The trading day of changed_at.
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
