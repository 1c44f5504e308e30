"""What runs the sources' jobs without Dagster's daemon."""
