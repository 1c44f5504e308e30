sources:
  - name: tillbox
    schema: "{{ target.schema }}_tillbox"
    config:
      meta:
        shared_columns:
          - {name: location_id, data_type: varchar(256)}
          - {name: pull_number, data_type: bigint}
    tables:
      # Every pulled source has this one.
      - name: pulls
        columns:
          - {name: operation, data_type: varchar(64)}
      - name: orders
        columns:
          - {name: order_id, data_type: varchar(256)}
          - {name: opened_at, data_type: timestamp}
          - {name: net_sales, data_type: "decimal(18,2)"}
