"""All Dagster wiring. Assets unpack their partition, call a stage and report."""
