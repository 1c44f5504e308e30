name: kds_etl
profile: kds_etl
require-dbt-version: ">=1.11.0"

flags:
  send_anonymous_usage_stats: false

models:
  kds_etl:
    # A view needs no other settings and is never stale. Tables say so in their own YAML.
    +materialized: view
    +bind: false
