name: kds_etl
profile: kds_etl
require-dbt-version: ">=1.11.0"

flags:
  send_anonymous_usage_stats: false

vars:
  # The local hour at which each begins. 10.5 is half past ten.
  dayparts: {breakfast: 4, lunch: 11, afternoon: 14, dinner: 17, evening: 20, late_night: 23}

models:
  kds_etl:
    # A view needs no other settings and is never stale. Tables say so in their own YAML.
    +materialized: view
    +bind: false
