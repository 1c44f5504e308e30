models:
  - name: exported_tickets
    description: One row per row of the exports whose contracts have the shape `tickets`.
    config:
      materialized: table
      meta: {source: file_drop, replace_by: [location_id, service_date]}
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: exported_tickets_has_its_grain
          arguments: {columns: [location_id, service_date, row_id]}
    columns:
      - name: location_id
        data_type: varchar(256)
        description: "{{ doc('location_id') }}"
      - name: service_date
        data_type: date
        description: "{{ doc('service_date') }}"
      - name: row_id
        data_type: varchar(48)
        description: "{{ doc('row_id') }}"
      - name: contract
        data_type: varchar(48)
        description: The contract that read its file.
      - name: order_id
        data_type: varchar(256)
        description: The POS's id of the order.
      - name: station
        data_type: varchar(1024)
        description: The station's name.
      - name: is_expo
        data_type: boolean
        description: If the export does not say, whether the station's name has expo or expedit in it.
      - name: channel
        data_type: varchar(1024)
        description: How the order is served.
      - name: fired_at
        data_type: timestamp
        description: When it appeared at the station, in UTC.
      - name: started_at
        data_type: timestamp
        description: When a cook began it, in UTC.
      - name: bumped_at
        data_type: timestamp
        description: When it was done, in UTC.
      - name: ticket_seconds
        data_type: bigint
        description: The export's own duration, if it has one.
      - name: target_seconds
        data_type: integer
        description: The export's own target, if it has one.
      - name: recall_count
        data_type: integer
        description: How often it was brought back.
      - name: is_voided
        data_type: boolean
        description: False if the export does not say.
      - name: file_name
        data_type: varchar(1024)
        description: "{{ doc('file_name') }}"
      - name: file_line
        data_type: bigint
        description: "{{ doc('file_line') }}"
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
