"""The dbt project: compiling it, and what runs read from the result."""
