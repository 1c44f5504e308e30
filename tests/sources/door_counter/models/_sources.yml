sources:
  - name: door_counter
    schema: "{{ target.schema }}_door_counter"
    tables:
      - name: counts
        columns:
          - {name: location_id, data_type: varchar(256)}
          - {name: guests, data_type: integer}
          - {name: pull_number, data_type: bigint}
