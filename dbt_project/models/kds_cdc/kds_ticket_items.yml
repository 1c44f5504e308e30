models:
  - name: kds_ticket_items
    description: One row per live item of a ticket.
    config:
      materialized: table
      meta: {source: kds_cdc, replace_by: [location_id, ticket_item_id]}
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: kds_ticket_items_has_its_grain
          arguments: {columns: [location_id, ticket_item_id]}
    columns:
      - name: location_id
        data_type: varchar(256)
        description: "{{ doc('location_id') }}"
      - name: ticket_item_id
        data_type: varchar(256)
        description: The KDS's id of the item.
      - name: ticket_id
        data_type: varchar(256)
        description: Its ticket.
      - name: menu_item_id
        data_type: varchar(256)
        description: The dish on the menu.
      - name: name
        data_type: varchar(1024)
        description: The dish as the screen shows it.
      - name: quantity
        data_type: integer
        description: How many were ordered.
      - name: unit_price
        data_type: decimal(15,2)
        description: The price of one.
      - name: note
        data_type: varchar(65535)
        description: Instructions for the cook.
      - name: done_at
        data_type: timestamp
        description: When it was finished, in UTC.
      - name: voided_at
        data_type: timestamp
        description: When it was cancelled, in UTC.
      - name: service_date
        data_type: date
        description: Its ticket's trading day. Null until the ticket has arrived.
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
