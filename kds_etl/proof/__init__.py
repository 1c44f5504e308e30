"""`doctor --prove`: a sample goes through the whole pipeline on Redshift and on DuckDB, and must come out the same."""
