"""Compares a tenant's curated tables with the source database."""
