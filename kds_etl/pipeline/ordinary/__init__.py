"""The models that dbt itself builds, after a source's commit: seeds, snapshots, incremental models and the like."""
