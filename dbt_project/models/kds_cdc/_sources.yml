# The captured tables, declared once: normalizing, DDL and docs follow from this file.
# Changing a declaration reprocesses each tenant from raw, which fills a new column for the past.
#
# Table meta:   key; upstream (its name in the KDS if that differs, or [new, old] after a rename).
# Column meta:  upstream; local (a time with no zone is in the location's zone); encoding; taken_from.
sources:
  - name: kds_cdc
    description: Append-only logs of the changes to the KDS database's tables.
    schema: "{{ target.schema }}_kds_cdc"
    tables:
      - name: stations
        description: The screens of a kitchen.
        config:
          meta: {key: [location_id, id]}
        columns:
          - {name: location_id, data_type: varchar(256)}
          - {name: id, data_type: varchar(256)}
          - {name: name, data_type: varchar(1024)}
          - {name: kind, data_type: varchar(256)}
          - {name: target_seconds, data_type: integer}

      - name: tickets
        description: One send of one order to one station.
        config:
          meta: {key: [location_id, id]}
        columns:
          - {name: location_id, data_type: varchar(256)}
          - {name: id, data_type: varchar(256)}
          - {name: order_id, data_type: varchar(256)}
          - {name: send_number, data_type: integer}
          - {name: station_id, data_type: varchar(256)}
          - {name: channel, data_type: varchar(256)}
          - {name: fired_at, data_type: timestamp}
          - {name: started_at, data_type: timestamp}
          - {name: bumped_at, data_type: timestamp}
          - {name: voided_at, data_type: timestamp}
          - {name: recall_count, data_type: integer}

      - name: ticket_items
        description: The lines of a ticket.
        config:
          meta: {key: [location_id, id]}
        columns:
          - {name: location_id, data_type: varchar(256)}
          - {name: id, data_type: varchar(256)}
          - {name: ticket_id, data_type: varchar(256)}
          - {name: menu_item_id, data_type: varchar(256)}
          - {name: name, data_type: varchar(1024)}
          - {name: quantity, data_type: integer}
          - {name: unit_price, data_type: "decimal(15,2)"}
          - {name: note, data_type: varchar(65535)}
          - {name: done_at, data_type: timestamp}
          - {name: voided_at, data_type: timestamp}
