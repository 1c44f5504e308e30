"""Takes people's names out of stored input."""
