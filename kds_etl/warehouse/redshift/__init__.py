"""A warehouse in a pair of schemas of a Redshift database."""
