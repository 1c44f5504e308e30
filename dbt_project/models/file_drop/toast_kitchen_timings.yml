models:
  - name: toast_kitchen_timings
    description: One row per row of Toast's kitchen export, which is one ticket at one station.
    config:
      materialized: table
      meta: {source: file_drop, replace_by: [location_id, service_date]}
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: toast_kitchen_timings_has_its_grain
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
      - name: check_number
        data_type: varchar(256)
        description: Toast's number of the check, which starts again each day. It may be missing.
      - name: station
        data_type: varchar(1024)
        description: The prep station. Null for the expediter.
      - name: expediter_level
        data_type: bigint
        description: Set on the expediter's rows.
      - name: fired_at
        data_type: timestamp
        description: When it appeared at the station, in UTC, to the minute.
      - name: fulfilled_at
        data_type: timestamp
        description: When it was bumped, in UTC, to the minute.
      - name: ticket_seconds
        data_type: bigint
        description: Toast's own Fulfillment Time, which has the seconds that the two times lack.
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
