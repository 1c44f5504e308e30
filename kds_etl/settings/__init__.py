"""What `kds_etl.toml` may say, and how it is read."""
