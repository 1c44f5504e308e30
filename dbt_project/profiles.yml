# kds-etl sets these variables for a tenant. Compiling needs none of them, and connects to nothing.
kds_etl:
  target: duckdb
  outputs:
    duckdb:
      type: duckdb
      path: "{{ env_var('KDS_ETL_DBT_DUCKDB', ':memory:') }}"
      schema: "{{ env_var('KDS_ETL_DBT_SCHEMA', 'dev') }}"
      config_options:
        autoinstall_known_extensions: false
      settings:
        timezone: UTC
        # With it, DuckDB 2.0.1 ignores a LIMIT above a left join to an empty side.
        disabled_optimizers: statistics_propagation
    redshift:
      type: redshift
      method: "{{ env_var('KDS_ETL_DBT_METHOD', 'database') }}"
      host: "{{ env_var('KDS_ETL_DBT_HOST', '127.0.0.1') }}"
      port: "{{ env_var('KDS_ETL_DBT_PORT', '5439') | as_number }}"
      dbname: "{{ env_var('KDS_ETL_DBT_DATABASE', 'unset') }}"
      schema: "{{ env_var('KDS_ETL_DBT_SCHEMA', 'dev') }}"
      user: "{{ env_var('KDS_ETL_DBT_USER', '') }}"
      password: "{{ env_var('DBT_ENV_SECRET_REDSHIFT_PASSWORD', '') }}"
      cluster_id: "{{ env_var('KDS_ETL_DBT_CLUSTER', '') }}"
      is_serverless: "{{ (env_var('KDS_ETL_DBT_WORKGROUP', '') != '') | as_bool }}"
      serverless_work_group: "{{ env_var('KDS_ETL_DBT_WORKGROUP', '') }}"
      region: "{{ env_var('KDS_ETL_DBT_REGION', 'None') | as_native }}"
      sslmode: "{{ env_var('KDS_ETL_DBT_SSLMODE', 'verify-full') }}"
