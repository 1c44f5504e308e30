"""The `kds-etl` command. Heavy libraries are imported inside the commands that need them."""
