models:
  - name: kds_tickets
    description: One row per live ticket, which is one send of one order to one station.
    config:
      materialized: table
      meta: {source: kds_cdc, replace_by: [location_id, ticket_id]}
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: kds_tickets_has_its_grain
          arguments: {columns: [location_id, ticket_id]}
      - holds:
          name: kds_tickets_are_timed_only_when_done
          arguments: {condition: "ticket_seconds is null or (status = 'done' and ticket_seconds >= 0)"}
      - holds:
          name: kds_tickets_are_bumped_after_they_fire
          arguments: {condition: "bumped_at >= fired_at"}
          config: {severity: warn}
    columns:
      - name: location_id
        data_type: varchar(256)
        description: "{{ doc('location_id') }}"
      - name: ticket_id
        data_type: varchar(256)
        description: The KDS's id of the ticket.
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
        description: The trading day of fired_at.
      - name: status
        data_type: varchar(16)
        description: The first that holds of voided, done, started and open.
      - name: ticket_seconds
        data_type: bigint
        description: Whole seconds from fire to bump. Null unless it is done, and bumped after it was fired.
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
