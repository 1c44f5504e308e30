models:
  - name: brink_names
    description: The latest name of each destination, menu item and kitchen queue. One that Brink drops keeps its last.
    config:
      materialized: table
      meta: {source: brink_pos}
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: brink_names_has_its_grain
          arguments: {columns: [location_id, kind, id]}
    columns:
      - name: location_id
        data_type: varchar(256)
        description: "{{ doc('location_id') }}"
      - name: kind
        data_type: varchar(16)
        description: One of destination, item and kitchen_queue.
      - name: id
        data_type: varchar(256)
        description: Unique within its location and kind.
      - name: name
        data_type: varchar(1024)
        description: As in Brink's settings.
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
