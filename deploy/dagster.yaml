# Dagster's settings for ECS, where each run is a task of its own. The image has them in DAGSTER_HOME.
telemetry:
  enabled: false

nux:
  enabled: false

storage:
  postgres:
    # postgresql+psycopg2://USER@HOST/DATABASE, with the password in PGPASSWORD.
    postgres_url:
      env: DAGSTER_POSTGRES_URL

# A task's output goes to CloudWatch. Its disk is gone when it ends.
compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

# Runs start in the daemon's cluster, subnets and security groups.
run_launcher:
  module: dagster_aws.ecs
  class: EcsRunLauncher
  config:
    task_definition:
      env: KDS_ETL_RUN_TASK_DEFINITION
    container_name: kds_etl
    # Secrets come from the task definition, so the launcher needs no right to list them.
    secrets_tag: null

run_coordinator:
  module: dagster
  class: QueuedRunCoordinator
  config:
    dequeue_use_threads: true
    dequeue_num_workers: 4

# These limits spare Redshift and the bill. The pipeline's own locks are what keep concurrent runs correct.
concurrency:
  runs:
    max_concurrent_runs: 25
    tag_concurrency_limits:
      # Of the sensors' and schedules' runs, one at a time for each tenant and source.
      - key: kds_etl/lane
        limit: 1
        value:
          applyLimitPerUniqueValue: true
      # Of all runs, one for each source. More would only wait for the tenant's locks, in tasks that are paid for.
      - key: dagster/partition/tenant
        limit: 3
        value:
          applyLimitPerUniqueValue: true
      # dbt's builds leave room for loading.
      - key: kds_etl/dbt
        limit: 10
      # Backfills leave room for the sensors' runs.
      - key: dagster/backfill
        limit: 10
      # And none takes all three of a tenant's places.
      - key: dagster/backfill
        limit: 2
        value:
          applyLimitPerUniqueValue: true

# A long intake for one source must not hold up the others' sensors.
sensors:
  use_threads: true
  num_workers: 4

# A run whose task has died is failed, never resumed: the sensor finds its work in the ledger and asks again.
run_monitoring:
  enabled: true
  start_timeout_seconds: 600
  max_runtime_seconds: 21600
  max_resume_run_attempts: 0
  poll_interval_seconds: 60

retention:
  sensor:
    purge_after_days:
      skipped: 1
