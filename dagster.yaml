# Dagster's settings for one machine. The environment variable would stop only the upload of telemetry.
telemetry:
  enabled: false

nux:
  enabled: false

# These limits spare the machine. The pipeline's own locks are what keep concurrent runs correct.
concurrency:
  runs:
    max_concurrent_runs: 6
    tag_concurrency_limits:
      # One run at a time for each tenant and source.
      - key: kds_etl/lane
        limit: 1
        value:
          applyLimitPerUniqueValue: true
      # Backfills leave room for the sensors' runs.
      - key: dagster/backfill
        limit: 2
      # So do dbt's builds.
      - key: kds_etl/dbt
        limit: 1
      # And scheduled pulls, which may spend minutes waiting on their source.
      - key: kds_etl/pull
        limit: 3

run_coordinator:
  module: dagster
  class: QueuedRunCoordinator
  config:
    dequeue_interval_seconds: 1

# A long intake for one source must not hold up the others' sensors.
sensors:
  use_threads: true
  num_workers: 4

run_monitoring:
  enabled: true
  start_timeout_seconds: 180

retention:
  sensor:
    purge_after_days:
      skipped: 1
