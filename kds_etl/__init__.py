"""A multi-tenant pipeline for kitchen display, POS and export data."""
