"""Exports that restaurants drop in a folder or an S3 prefix."""
