title: Toast kitchen timings
columns:
  location: {header: Location, type: id}
  check_number: {header: "Check #", aliases: [Check Number, Check No], type: id, required: header}
  # Blank on the expediter's rows.
  station: {header: Station, required: header}
  expediter_level: {header: Expediter Level, type: integer}
  fired_at: {header: Fired Date, type: timestamp, required: true}
  fulfilled_at: {header: Fulfilled Date, type: timestamp}
  # The true ticket time, since the two timestamps have no seconds.
  ticket_seconds: {header: Fulfillment Time, aliases: [Fulfilment Time], type: duration, required: header}
rules:
  - rule: required
    column: ticket_seconds
    severity: warning
    remediation: The ticket counts, but is not timed. Fill in how long it took, if you know.
load:
  key: [check_number, station, expediter_level, fired_at]
  order: check_number
  time: fired_at
  location: location
