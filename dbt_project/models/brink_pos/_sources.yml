# The adapter fills these tables, and the models of the same names describe their columns.
sources:
  - name: brink_pos
    description: Brink's replies as rows. A later pull of a location's day supersedes the earlier ones.
    schema: "{{ target.schema }}_brink_pos"
    config:
      meta:
        # Every table also has these, then tenant_id, business_date, _etl_source_type and _etl_batch_id.
        shared_columns:
          - {name: location_id, data_type: varchar(256)}    # whose token was used
          - {name: pull_number, data_type: bigint}          # rises with each pull
    tables:
      - name: pulls
        description: One row per reply that was read, which is how an emptied day is known.
        columns:
          - {name: operation, data_type: varchar(64)}

      - name: names
        description: The replies of GetDestinations, GetItems and GetKitchenQueues.
        columns:
          - {name: kind, data_type: varchar(16)}
          - {name: id, data_type: varchar(256)}
          - {name: name, data_type: varchar(1024)}

      - name: orders
        description: From GetOrders.
        columns:
          - {name: order_id, data_type: varchar(256)}
          - {name: order_number, data_type: varchar(256)}
          - {name: destination_id, data_type: varchar(256)}
          - {name: terminal_id, data_type: varchar(256)}
          - {name: opened_at, data_type: timestamp}
          - {name: first_sent_at, data_type: timestamp}
          - {name: closed_at, data_type: timestamp}
          - {name: modified_at, data_type: timestamp}
          - {name: is_closed, data_type: boolean}
          - {name: is_refund, data_type: boolean}
          - {name: is_empty, data_type: boolean}
          - {name: gross_sales, data_type: "decimal(18,4)"}
          - {name: net_sales, data_type: "decimal(18,4)"}
          - {name: subtotal, data_type: "decimal(18,4)"}
          - {name: tax, data_type: "decimal(18,4)"}
          - {name: total, data_type: "decimal(18,4)"}

      - name: order_items
        description: From GetOrders.
        columns:
          - {name: order_id, data_type: varchar(256)}
          - {name: entry_id, data_type: varchar(256)}
          - {name: parent_entry_id, data_type: varchar(256)}
          - {name: item_id, data_type: varchar(256)}
          - {name: description, data_type: varchar(1024)}
          - {name: is_gift_card, data_type: boolean}
          - {name: split_denominator, data_type: integer}
          - {name: price, data_type: "decimal(18,6)"}
          - {name: gross_sales, data_type: "decimal(18,6)"}
          - {name: net_sales, data_type: "decimal(18,6)"}
          - {name: is_voided, data_type: boolean}
          - {name: is_deleted, data_type: boolean}
          - {name: is_cleared, data_type: boolean}

      - name: order_modifiers
        description: From GetOrders.
        columns:
          - {name: order_id, data_type: varchar(256)}
          - {name: entry_id, data_type: varchar(256)}
          - {name: modifier_number, data_type: integer}
          - {name: parent_modifier_number, data_type: integer}
          - {name: modifier_id, data_type: varchar(256)}
          - {name: item_id, data_type: varchar(256)}
          - {name: modifier_code_id, data_type: varchar(256)}
          - {name: modifier_group_id, data_type: varchar(256)}
          - {name: price, data_type: "decimal(18,6)"}
          - {name: gross_sales, data_type: "decimal(18,6)"}
          - {name: net_sales, data_type: "decimal(18,6)"}
          - {name: is_live, data_type: boolean}

      - name: payments
        description: From GetOrders.
        columns:
          - {name: order_id, data_type: varchar(256)}
          - {name: payment_id, data_type: varchar(256)}
          - {name: tender_id, data_type: varchar(256)}
          - {name: amount, data_type: "decimal(18,4)"}
          - {name: tip_amount, data_type: "decimal(18,4)"}
          - {name: is_deleted, data_type: boolean}

      - name: discounts
        description: From GetOrders.
        columns:
          - {name: order_id, data_type: varchar(256)}
          - {name: kind, data_type: varchar(16)}
          - {name: line_id, data_type: varchar(256)}
          - {name: definition_id, data_type: varchar(256)}
          - {name: amount, data_type: "decimal(18,6)"}
          - {name: is_live, data_type: boolean}

      - name: kitchen_bumps
        description: From GetOrderBumpTimes.
        columns:
          - {name: order_id, data_type: varchar(256)}
          - {name: send_number, data_type: integer}
          - {name: kitchen_queue_id, data_type: varchar(256)}
          - {name: sent_at, data_type: timestamp}
          - {name: bumped_at, data_type: timestamp}
