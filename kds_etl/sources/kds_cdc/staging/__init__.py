"""load_to_staging: appends changes to the log, less those that it already has or that cannot be ordered."""
