models:
  - name: pos_orders
    description: One row per order from any POS, with what it takes to find its tickets.
    config:
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: pos_orders_has_its_grain
          arguments: {columns: [source_type, location_id, service_date, order_key]}
          config: {tags: [development]}
    columns:
      - name: source_type
        data_type: varchar(32)
        description: "{{ doc('source_type') }}"
      - name: location_id
        data_type: varchar(256)
        description: "{{ doc('location_id') }}"
      - name: service_date
        data_type: date
        description: "{{ doc('service_date') }}"
      - name: order_key
        data_type: varchar(256)
        description: Unique within its source, location and day, which a check number need not be.
      - name: order_id
        data_type: varchar(256)
        description: The POS's id of the order.
      - name: channel
        data_type: varchar(256)
        description: How the order is served, as the POS names it.
      - name: opened_at
        data_type: timestamp
        description: In UTC.
      - name: net_sales
        data_type: decimal(18,4)
        description: After discounts and before tax. A refund is negative.
      - name: is_empty
        data_type: boolean
        description: Whether it was voided or has nothing on it.
      - name: id_repeats_daily
        data_type: boolean
        description: Whether order_id may come again on another day, as a check number does.
      - name: id_held_from
        data_type: timestamp
        description: If an earlier order of the day had the same order_id, tickets are this one's only from this time.
      - name: id_held_until
        data_type: timestamp
        description: If a later one has it, only until this time.
