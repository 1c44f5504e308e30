# dbt-redshift wants a row with no null in each fixture, which a log of changes cannot have.
unit_tests:
  - name: a_ticket_is_its_last_change_by_position_with_unsent_values_carried
    model: kds_tickets
    config:
      enabled: "{{ target.type != 'redshift' }}"
    given:
      - input: source('kds_cdc', 'tickets')
        format: csv
        rows: |
          location_id,id,channel,fired_at,bumped_at,_cdc_op,_cdc_position,_cdc_arrival,_cdc_unsent
          1,a,,2025-11-02 08:59:00.9,2025-11-02 09:01:00.1,u,21,1,",channel,"
          1,a,bar,2025-11-02 08:59:00.9,,c,11,2,
          1,b,,,,d,41,3,
          1,b,bar,2025-11-02 12:00:00,,c,31,4,
          1,c,bar,2025-11-02 10:00:00,2025-11-02 09:59:00,c,51,5,
      - input: source('kds_cdc', 'cutoffs')
        rows: []
      - &chicago
        input: source('settings', 'tenant')
        rows: [{timezone: America/Chicago, day_start_minutes: 240}]
      - &no_locations
        input: source('settings', 'locations')
        rows: []
    expect:
      rows:
        - {ticket_id: a, channel: bar, status: done, ticket_seconds: 119, service_date: 2025-11-01}
        - {ticket_id: c, channel: bar, status: done, ticket_seconds: null, service_date: 2025-11-02}

  - name: a_ticket_that_comes_back_has_a_version_for_each_change
    model: kds_ticket_history
    config:
      enabled: "{{ target.type != 'redshift' }}"
    given:
      - input: source('kds_cdc', 'tickets')
        format: csv
        rows: |
          location_id,id,channel,_cdc_op,_cdc_position,_cdc_arrival
          1,a,bar,c,31,1
          1,a,,d,21,2
          1,a,bar,c,11,3
      - *chicago
      - *no_locations
    expect:
      rows:
        - {version: 1, is_deleted: false, channel: bar}
        - {version: 2, is_deleted: true, channel: null}
        - {version: 3, is_deleted: false, channel: bar}
