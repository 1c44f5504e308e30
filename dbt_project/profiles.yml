# `kds-etl dbt` sets these variables for a tenant. Compiling needs none of them, and connects to nothing.
kds_etl:
  target: duckdb
  outputs:
    duckdb:
      type: duckdb
      path: "{{ env_var('KDS_ETL_DBT_DUCKDB', ':memory:') }}"
      schema: dev
      config_options:
        autoinstall_known_extensions: false
      settings:
        timezone: UTC
