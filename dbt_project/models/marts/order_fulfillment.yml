models:
  - name: order_fulfillment
    description: One row per POS order, with its time in the kitchen. Stations overlap, so their times are never added.
    config:
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: order_fulfillment_has_its_grain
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
      - name: opened_at_local
        data_type: timestamp
        description: The same on the location's clock.
      - name: daypart
        data_type: varchar(64)
        description: Of opened_at_local, by the `dayparts` in dbt_project.yml.
      - name: net_sales
        data_type: decimal(18,4)
        description: After discounts and before tax. A refund is negative.
      - name: is_empty
        data_type: boolean
        description: Whether it was voided or has nothing on it.
      - name: kitchen_source_type
        data_type: varchar(32)
        description: The source of its tickets.
      - name: tickets
        data_type: bigint
        description: Its rows in kitchen_tickets.
      - name: open_tickets
        data_type: bigint
        description: Those not yet bumped. While there are any, kitchen_seconds may still grow.
      - name: first_fired_at
        data_type: timestamp
        description: In UTC.
      - name: last_bumped_at
        data_type: timestamp
        description: In UTC.
      - name: kitchen_seconds
        data_type: bigint
        description: From the first fire to the last bump. Null without tickets.
      - name: last_station
        data_type: varchar(1024)
        description: The station that finished last.
      - name: last_prep_station
        data_type: varchar(1024)
        description: The same without expo, so the station that the order waited for.
