models:
  - name: brink_order_items
    description: One row per entry of an order, removed ones included. An item that is ordered twice is two entries.
    config:
      materialized: table
      meta: {source: brink_pos, replace_by: partition}
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: brink_order_items_has_its_grain
          arguments: {columns: [location_id, business_date, order_id, entry_id]}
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
        description: Unique within its order.
      - name: parent_entry_id
        data_type: varchar(256)
        description: The combo that it is part of. Count either combos or their parts.
      - name: item_id
        data_type: varchar(256)
        description: The menu item. brink_names names it.
      - name: description
        data_type: varchar(1024)
        description: As on the receipt.
      - name: is_gift_card
        data_type: boolean
        description: Gift cards sold are outside sales.
      - name: split_denominator
        data_type: integer
        description: Between how many checks the item is split.
      - name: price
        data_type: decimal(18,6)
        description: The price charged.
      - name: gross_sales
        data_type: decimal(18,6)
        description: Of this entry, without its modifiers.
      - name: net_sales
        data_type: decimal(18,6)
        description: Of this entry, without its modifiers.
      - name: is_voided
        data_type: boolean
        description: Brink's flag.
      - name: is_deleted
        data_type: boolean
        description: Brink's flag.
      - name: is_cleared
        data_type: boolean
        description: Brink's flag.
      - name: is_live
        data_type: boolean
        description: It is not voided, deleted or cleared.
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
