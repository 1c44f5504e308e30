models:
  - name: kds_stations
    description: One row per live station.
    config:
      materialized: table
      meta: {source: kds_cdc, replace_by: [location_id, station_id]}
      contract: {enforced: true}
    data_tests:
      - unique_combination:
          name: kds_stations_has_its_grain
          arguments: {columns: [location_id, station_id]}
      - holds:
          name: kds_stations_are_prep_or_expo
          arguments: {condition: "lower(kind) in ('prep', 'expo')"}
          config: {severity: warn}
    columns:
      - name: location_id
        data_type: varchar(256)
        description: "{{ doc('location_id') }}"
      - name: station_id
        data_type: varchar(256)
        description: The KDS's id of the station.
      - name: name
        data_type: varchar(1024)
        description: What the kitchen calls it.
      - name: kind
        data_type: varchar(256)
        description: Either prep or expo.
      - name: target_seconds
        data_type: integer
        description: A ticket that takes longer is late.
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
