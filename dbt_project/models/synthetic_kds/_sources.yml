sources:
  - name: synthetic_kds
    description: Simulated history from `kds-etl synthetic`. Only the views read it, and it is never published.
    schema: "{{ target.schema }}_synthetic_kds"
    tables:
      - name: tickets
        description: One row per simulated ticket. Its business_date is the day simulated.
        columns:
          - {name: location_id, data_type: varchar(256)}
          - {name: is_placeholder_location, data_type: boolean}    # the settings named no location
          - {name: ticket_id, data_type: varchar(256)}
          - {name: order_id, data_type: varchar(256)}
          - {name: station, data_type: varchar(1024)}
          - {name: is_expo, data_type: boolean}
          - {name: target_seconds, data_type: integer}
          - {name: channel, data_type: varchar(256)}
          - {name: fired_at, data_type: timestamp}
          - {name: bumped_at, data_type: timestamp}
