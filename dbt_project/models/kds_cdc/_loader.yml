# What the loader adds to the captured tables of _sources.yml. It changes with kds-etl, so leave it as it is.
sources:
  - name: kds_cdc
    schema: "{{ target.schema }}_kds_cdc"
    config:
      meta:
        # Every table of the source has these, then tenant_id, business_date, _etl_source_type and _etl_batch_id.
        loader_columns:
          - {name: _cdc_op, data_type: varchar(1)}             # c, u, d, r (a snapshot row) or k (the key of one set aside)
          - {name: _cdc_position, data_type: varchar(128)}     # sorts as text in the order of commit
          - {name: _cdc_moved_to, data_type: varchar(512)}     # in its place, where the position alone would mislead
          - {name: _cdc_left_out, data_type: varchar(16)}      # why the change does not count, if it does not
          - {name: _cdc_arrival, data_type: bigint}            # the raw message, in the order received
          - {name: _cdc_carrier, data_type: varchar(64)}       # the file or FIFO queue, whose order breaks ties
          - {name: _cdc_origin, data_type: varchar(1024)}      # database|schema|table|connector
          - {name: _cdc_committed_at, data_type: timestamp}    # null if the message does not say
          - {name: _cdc_seen_at, data_type: timestamp}         # when the connector sent it; with no time at all, intake's
          - {name: _cdc_unsent, data_type: varchar(4096)}      # the columns that were not sent, as ",a,b,"
    tables:
      - name: log_marks
        description: What the log says about whole tables, such as truncates and the first and last rows of snapshots.
        config: {meta: {rows_about: table_name}}
        columns:
          - {name: kind, data_type: varchar(16)}
          - {name: table_name, data_type: varchar(127)}
          - {name: detail, data_type: varchar(1024)}
          - {name: received_at, data_type: timestamp}

      - name: cutoffs
        description: For each table and origin, the truncate (t) and the full snapshot (r) that remove earlier rows.
        config: {meta: {rows_about: table_name}}
        columns:
          - {name: table_name, data_type: varchar(127)}
          - {name: overtaken_snapshot, data_type: varchar(128)}    # the position of one that began before the truncate
