"""Changes to a kitchen display system's database, captured by Debezium or AWS DMS."""
