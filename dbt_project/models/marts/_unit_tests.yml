# Redshift works out a percentile only from a real table, and these tests read none.
unit_tests:
  - name: percentiles_are_continuous_and_leave_out_untimed_tickets
    model: station_performance
    config:
      enabled: "{{ target.type != 'redshift' }}"
    given:
      - input: ref('kitchen_tickets')
        rows:
          - {station: Grill, ticket_seconds: 100, is_late: false}
          - {station: Grill, ticket_seconds: 201, is_late: true}
          - {station: Grill, ticket_seconds: null, is_late: null}
    expect:
      rows:
        - {station: Grill, tickets: 3, timed_tickets: 2, p50_seconds: 150.5, late_tickets: 1}

  - name: load_is_counted_by_local_quarter_hour
    model: kitchen_load
    config:
      enabled: "{{ target.type != 'redshift' }}"
    given:
      - input: ref('kitchen_tickets')
        rows:
          - {fired_at_local: "2025-11-01 12:14:59"}
          - {fired_at_local: "2025-11-01 12:15:00"}
          - {fired_at_local: "2025-11-01 12:29:59"}
    expect:
      rows:
        - {quarter_hour_local: "2025-11-01 12:00:00", tickets: 1}
        - {quarter_hour_local: "2025-11-01 12:15:00", tickets: 2}
