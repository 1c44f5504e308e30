sources:
  - name: brink_pos
    schema: "{{ target.schema }}_brink_pos"
    tables:
      - name: strays
        description: One row per order that came in the reply for another business date than its own.
        columns:
          - {name: location_id, data_type: varchar(256)}
          - {name: pull_number, data_type: bigint}
          - {name: record_id, data_type: varchar(256)}
          - {name: own_date, data_type: date}
