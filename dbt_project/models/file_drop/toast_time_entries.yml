models:
  - name: toast_time_entries
    description: One row per shift in Toast's time entries. It has no names.
    config:
      materialized: table
      meta: {source: file_drop, replace_by: [location_id, service_date]}
      contract: {enforced: true}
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
      - name: job_title
        data_type: varchar(1024)
        description: As the POS names it.
      - name: clocked_in_at
        data_type: timestamp
        description: In UTC. Its trading day is the shift's.
      - name: clocked_out_at
        data_type: timestamp
        description: In UTC. Null while the shift goes on.
      - name: is_auto_clock_out
        data_type: boolean
        description: Whether the POS ended it, since nobody clocked out. Null if the export does not say.
      - name: total_hours
        data_type: decimal(18,4)
        description: As exported.
      - name: unpaid_break_hours
        data_type: decimal(18,4)
        description: As exported.
      - name: payable_hours
        data_type: decimal(18,4)
        description: As exported.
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
