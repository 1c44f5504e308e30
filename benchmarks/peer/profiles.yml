peer:
  target: bench
  outputs:
    bench:
      type: duckdb
      path: peer.duckdb
      schema: curated
      threads: 2
      config_options: {autoinstall_known_extensions: false}
      settings: {timezone: UTC}
