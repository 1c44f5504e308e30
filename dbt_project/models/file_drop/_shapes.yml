# The loader's own tables, for the contracts that have a `shape`. Declare yours in _sources.yml.
sources:
  - name: file_drop
    schema: "{{ target.schema }}_file_drop"
    config:
      meta:
        shared_columns:
          - {name: _file_id, data_type: varchar(16)}
          - {name: _file_order, data_type: varchar(32)}
          - {name: _file_name, data_type: varchar(1024)}
          - {name: _file_line, data_type: bigint}
          - {name: _row_key, data_type: varchar(48)}
          - {name: _order_key, data_type: varchar(32)}
    tables:
      - name: shaped_orders
        description: One row per order, or per part of one.
        config:
          meta: {key: [location_id, service_date]}
        columns:
          - {name: location_id, data_type: varchar(256)}
          - {name: service_date, data_type: date}
          - {name: contract, data_type: varchar(48)}
          - {name: order_id, data_type: varchar(256)}
          - {name: occurred_at, data_type: timestamp}
          - {name: channel, data_type: varchar(1024)}
          - {name: net_sales, data_type: "decimal(18,4)"}
          - {name: tax, data_type: "decimal(18,4)"}
          - {name: is_voided, data_type: boolean}
          - {name: is_refund, data_type: boolean}

      - name: shaped_tickets
        description: One row per ticket.
        config:
          meta: {key: [location_id, service_date]}
        columns:
          - {name: location_id, data_type: varchar(256)}
          - {name: service_date, data_type: date}
          - {name: contract, data_type: varchar(48)}
          - {name: order_id, data_type: varchar(256)}
          - {name: station, data_type: varchar(1024)}
          - {name: is_expo, data_type: boolean}
          - {name: channel, data_type: varchar(1024)}
          - {name: occurred_at, data_type: timestamp}
          - {name: started_at, data_type: timestamp}
          - {name: bumped_at, data_type: timestamp}
          - {name: ticket_seconds, data_type: bigint}
          - {name: target_seconds, data_type: integer}
          - {name: recall_count, data_type: integer}
          - {name: is_voided, data_type: boolean}

      - name: shaped_shifts
        description: One row per shift.
        config:
          meta: {key: [location_id, service_date]}
        columns:
          - {name: location_id, data_type: varchar(256)}
          - {name: service_date, data_type: date}
          - {name: contract, data_type: varchar(48)}
          - {name: job_title, data_type: varchar(1024)}
          - {name: occurred_at, data_type: timestamp}
          - {name: clocked_out_at, data_type: timestamp}
          - {name: is_auto_clock_out, data_type: boolean}
          - {name: total_hours, data_type: "decimal(18,4)"}
          - {name: unpaid_break_hours, data_type: "decimal(18,4)"}
          - {name: payable_hours, data_type: "decimal(18,4)"}

      - name: shaped_totals
        description: The POS's own figures for a day.
        config:
          meta: {key: [location_id, service_date]}
        columns:
          - {name: location_id, data_type: varchar(256)}
          - {name: service_date, data_type: date}
          - {name: contract, data_type: varchar(48)}
          - {name: net_sales, data_type: "decimal(18,4)"}
          - {name: refunds, data_type: "decimal(18,4)"}
