models:
  - name: kds_stations
    data_tests:
      - unique: {name: stations_grain, arguments: {column_name: "(location_id, station_id)"}}
  - name: kds_tickets
    data_tests:
      - unique: {name: tickets_grain, arguments: {column_name: "(location_id, ticket_id)"}}
  - name: kds_ticket_items
    data_tests:
      - unique: {name: items_grain, arguments: {column_name: "(location_id, ticket_item_id)"}}
  - name: kds_ticket_history
    data_tests:
      - unique: {name: history_grain, arguments: {column_name: "(location_id, ticket_id, version)"}}
