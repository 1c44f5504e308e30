"""Turns compiled models into statements, and commits a source's all or none."""
