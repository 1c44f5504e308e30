"""normalize_load: raw messages to typed change records, in bulk."""
