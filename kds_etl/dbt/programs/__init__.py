"""What runs inside dbt's process, on its programmatic interface. Nothing else imports these."""
