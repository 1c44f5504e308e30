models:
  - name: brink_kitchen_bumps
    description: One row per send of an order to a kitchen queue, with its last bump. Brink reports no unbumped tickets.
    config:
      materialized: table
      meta: {source: brink_pos, replace_by: partition}
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: brink_kitchen_bumps_has_its_grain
          arguments: {columns: [location_id, business_date, order_id, send_number, kitchen_queue_id]}
      - holds:
          name: brink_kitchen_bumps_follow_their_send
          arguments: {condition: "bumped_at >= sent_at"}
          config: {severity: warn}
    columns:
      - name: location_id
        data_type: varchar(256)
        description: "{{ doc('location_id') }}"
      - name: order_id
        data_type: varchar(256)
        description: The order.
      - name: send_number
        data_type: integer
        description: Which round or course of the order this is.
      - name: kitchen_queue_id
        data_type: varchar(256)
        description: The station. brink_names names it.
      - name: sent_at
        data_type: timestamp
        description: In UTC.
      - name: bumped_at
        data_type: timestamp
        description: In UTC.
      - name: ticket_seconds
        data_type: bigint
        description: Whole seconds from send to bump. Null if the bump came first.
      - name: service_date
        data_type: date
        description: Brink's business date, so that totals agree with its reports.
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
