models:
  - name: square_items
    description: One row per row of Square's item detail export.
    config:
      materialized: table
      meta: {source: file_drop, replace_by: [location_id, service_date]}
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: square_items_has_its_grain
          arguments: {columns: [location_id, service_date, row_id]}
    columns:
      - name: location_id
        data_type: varchar(256)
        description: "{{ doc('location_id') }}"
      - name: service_date
        data_type: date
        description: "{{ doc('service_date') }}"
      - name: row_id
        data_type: varchar(48)
        description: "{{ doc('row_id') }}"
      - name: transaction_id
        data_type: varchar(256)
        description: Square's id of the payment or refund.
      - name: occurred_at
        data_type: timestamp
        description: When it was paid or refunded, in UTC.
      - name: event_type
        data_type: varchar(1024)
        description: Payment or Refund.
      - name: category
        data_type: varchar(1024)
        description: The item's category.
      - name: item
        data_type: varchar(1024)
        description: The item's name.
      - name: price_point
        data_type: varchar(1024)
        description: Its variation, such as a size.
      - name: sku
        data_type: varchar(1024)
        description: Its stock keeping unit.
      - name: modifiers
        data_type: varchar(1024)
        description: The modifiers applied.
      - name: dining_option
        data_type: varchar(1024)
        description: How it was served.
      - name: quantity
        data_type: decimal(18,5)
        description: Negative for a refund.
      - name: gross_sales
        data_type: decimal(18,2)
        description: The amount before discounts.
      - name: discount
        data_type: decimal(18,2)
        description: The discounts, as a negative amount.
      - name: net_sales
        data_type: decimal(18,2)
        description: The amount after discounts and before tax.
      - name: tax
        data_type: decimal(18,2)
        description: The tax.
      - name: is_voided
        data_type: boolean
        description: Whether the item was voided, which Square notes in its name.
      - name: file_name
        data_type: varchar(1024)
        description: "{{ doc('file_name') }}"
      - name: file_line
        data_type: bigint
        description: "{{ doc('file_line') }}"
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
