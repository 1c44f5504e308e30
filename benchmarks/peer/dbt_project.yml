name: peer
profile: peer
flags:
  send_anonymous_usage_stats: false
models:
  +materialized: table
  # The product's time includes publishing, so the peer writes the same files.
  +post-hook: >-
    copy {{ this }} to '{{ this.name }}.published' (format parquet, compression zstd, compression_level 1
    {{- ', partition_by (service_date)' if this.name != 'kds_stations' }})
