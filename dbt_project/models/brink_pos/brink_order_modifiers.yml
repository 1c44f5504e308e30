models:
  - name: brink_order_modifiers
    description: One row per modifier of an entry, at any depth.
    config:
      materialized: table
      meta: {source: brink_pos, replace_by: partition}
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: brink_order_modifiers_has_its_grain
          arguments: {columns: [location_id, business_date, order_id, entry_id, modifier_number]}
          config: {severity: warn}
    columns:
      - name: location_id
        data_type: varchar(256)
        description: "{{ doc('location_id') }}"
      - name: order_id
        data_type: varchar(256)
        description: The order.
      - name: entry_id
        data_type: varchar(256)
        description: The entry.
      - name: modifier_number
        data_type: integer
        description: Its place in the entry, from 1. Brink's ids repeat between levels.
      - name: parent_modifier_number
        data_type: integer
        description: The modifier that it modifies. Null at the top.
      - name: modifier_id
        data_type: varchar(256)
        description: Unique within its parent.
      - name: item_id
        data_type: varchar(256)
        description: The menu item. brink_names names it.
      - name: modifier_code_id
        data_type: varchar(256)
        description: Such as add or no.
      - name: modifier_group_id
        data_type: varchar(256)
        description: The group that it was chosen from.
      - name: price
        data_type: decimal(18,6)
        description: The price charged.
      - name: gross_sales
        data_type: decimal(18,6)
        description: Of this modifier alone.
      - name: net_sales
        data_type: decimal(18,6)
        description: Of this modifier alone.
      - name: is_live
        data_type: boolean
        description: Whether its entry is live.
      - name: service_date
        data_type: date
        description: Brink's business date, so that totals agree with its reports.
      - name: tenant_id
        data_type: varchar(64)
        description: "{{ doc('tenant_id') }}"
      - name: business_date
        data_type: date
        description: "{{ doc('business_date') }}"
      - name: _etl_source_type
        data_type: varchar(32)
        description: "{{ doc('source_type') }}"
      - name: _etl_batch_id
        data_type: varchar(40)
        description: "{{ doc('etl_batch_id') }}"
