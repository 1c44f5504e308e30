models:
  - name: order_items
    description: One row per order and menu item, from the KDS or else from Brink or Square. Voided ones are left out.
    config:
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: order_items_has_its_grain
          arguments: {columns: [location_id, service_date, order_id, item]}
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
      - name: order_id
        data_type: varchar(256)
        description: The POS's id of the order.
      - name: item
        data_type: varchar(1024)
        description: The item's name.
      - name: quantity
        data_type: double precision
        description: How many were ordered.
