sources:
  - name: settings
    description: The tenant's calendar, copied from kds_etl.toml. The macros in calendar.sql read it.
    schema: "{{ target.schema }}_settings"
    tables:
      - name: tenant
        description: One row, with the values for locations that are not listed.
        columns:
          - {name: tenant_id, data_type: varchar(64)}
          - {name: company_id, data_type: varchar(256)}
          - {name: timezone, data_type: varchar(64)}
          - {name: day_start_minutes, data_type: integer}
      - name: locations
        description: One row per listed location.
        columns:
          - {name: location_id, data_type: varchar(256)}
          - {name: name, data_type: varchar(256)}
          - {name: timezone, data_type: varchar(64)}
          - {name: day_start_minutes, data_type: integer}
