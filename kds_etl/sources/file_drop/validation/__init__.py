"""Checks files against contracts. It knows nothing of tenants, the lake or the warehouse."""
