sources:
  - name: settings
    schema: "{{ target.schema }}_settings"
    tables:
      - name: kitchen
        description: The `kitchen` tables, `closed_on` and the pulled locations of kds_etl.toml. The macros in kitchen.sql read it.
        columns:
          - {name: location_id, data_type: varchar(256)}    # '' for the locations that have no rows of their own
          - {name: kind, data_type: varchar(16)}            # kitchen, station, channel, job, closed or expected
          - {name: name, data_type: varchar(1024)}
          - {name: station, data_type: varchar(1024)}
          - {name: is_expo, data_type: boolean}
          - {name: target_seconds, data_type: integer}
          - {name: first_day, data_type: date}
