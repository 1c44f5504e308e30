# A table for each contract that is loaded, under the contract's name. Its columns are any of the contract's, with
# timestamps in UTC, and occurred_at if wanted. A column that is not declared here stays in raw.
sources:
  - name: file_drop
    description: The rows of dropped files, including those that a later file has replaced.
    schema: "{{ target.schema }}_file_drop"
    config:
      meta:
        # Every export's table also has these, then tenant_id, business_date, _etl_source_type and _etl_batch_id.
        shared_columns:
          - {name: _file_id, data_type: varchar(16)}
          - {name: _file_order, data_type: varchar(32)}    # sorts as text in the order of intake
          - {name: _file_name, data_type: varchar(1024)}
          - {name: _file_line, data_type: bigint}
          - {name: _row_key, data_type: varchar(48)}       # the natural key's hash, and its occurrence in the file
          - {name: _order_key, data_type: varchar(32)}
    tables:
      - name: file_days
        description: One row per file, location and service date. The loader fills it.
        config:
          meta: {key: [export, location_id, service_date], shared_columns: []}
        columns:
          - {name: export, data_type: varchar(64)}
          - {name: location_id, data_type: varchar(256)}
          - {name: service_date, data_type: date}
          - {name: file_id, data_type: varchar(16)}
          - {name: file_order, data_type: varchar(32)}
          - {name: file_name, data_type: varchar(1024)}
          - {name: content_id, data_type: varchar(16)}
          - {name: raw_key, data_type: varchar(1024)}
          - {name: row_count, data_type: bigint}
          - {name: money, data_type: "decimal(28,2)"}
          - {name: is_withdrawn, data_type: boolean}

      - name: exclusions
        description: The days of files that do not count, being duplicate, held or replaced. The loader fills it.
        config:
          meta: {key: [export, location_id, service_date], shared_columns: []}
        columns:
          - {name: export, data_type: varchar(64)}
          - {name: location_id, data_type: varchar(256)}
          - {name: service_date, data_type: date}
          - {name: file_id, data_type: varchar(16)}
          - {name: reason, data_type: varchar(16)}
          - {name: decided_by, data_type: varchar(16)}

      - name: toast_kitchen_timings
        description: One row per row of Toast's kitchen export, which is one ticket at one station.
        config:
          meta: {key: [location_id, service_date]}
        columns:
          - {name: location_id, data_type: varchar(256)}
          - {name: service_date, data_type: date}
          - {name: check_number, data_type: varchar(256)}
          - {name: station, data_type: varchar(1024)}
          - {name: expediter_level, data_type: bigint}
          - {name: fired_at, data_type: timestamp}
          - {name: fulfilled_at, data_type: timestamp}
          - {name: ticket_seconds, data_type: bigint}

      - name: toast_orders
        description: One row per row of Toast's order export.
        config:
          meta: {key: [location_id, service_date]}
        columns:
          - {name: location_id, data_type: varchar(256)}
          - {name: service_date, data_type: date}
          - {name: order_number, data_type: varchar(256)}
          - {name: opened_at, data_type: timestamp}
          - {name: closed_at, data_type: timestamp}
          - {name: guests, data_type: bigint}
          - {name: revenue_center, data_type: varchar(1024)}
          - {name: dining_option, data_type: varchar(1024)}
          - {name: discount, data_type: "decimal(18,2)"}
          - {name: net_sales, data_type: "decimal(18,2)"}
          - {name: tax, data_type: "decimal(18,2)"}
          - {name: tip, data_type: "decimal(18,2)"}
          - {name: gratuity, data_type: "decimal(18,2)"}
          - {name: is_voided, data_type: boolean}

      - name: square_items
        description: One row per row of Square's item detail export.
        config:
          meta: {key: [location_id, service_date]}
        columns:
          - {name: location_id, data_type: varchar(256)}
          - {name: service_date, data_type: date}
          - {name: transaction_id, data_type: varchar(256)}
          - {name: occurred_at, data_type: timestamp}
          - {name: event_type, data_type: varchar(1024)}
          - {name: category, data_type: varchar(1024)}
          - {name: item, data_type: varchar(1024)}
          - {name: price_point, data_type: varchar(1024)}
          - {name: sku, data_type: varchar(1024)}
          - {name: modifiers, data_type: varchar(1024)}
          - {name: dining_option, data_type: varchar(1024)}
          - {name: quantity, data_type: "decimal(18,5)"}
          - {name: gross_sales, data_type: "decimal(18,2)"}
          - {name: discount, data_type: "decimal(18,2)"}
          - {name: net_sales, data_type: "decimal(18,2)"}
          - {name: tax, data_type: "decimal(18,2)"}
