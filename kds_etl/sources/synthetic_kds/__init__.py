"""Simulated kitchen history for a tenant that has none yet. It is no adapter: it writes straight to the warehouse."""
