"""Finds the messages on which some work fails, so that the rest can go on."""

from collections.abc import Callable, Iterator


def failing_messages(attempt: Callable[[range], None], messages: range) -> Iterator[tuple[int, str]]:
    """Does the work in halves until it succeeds, and yields each message that fails alone, with its reason.

    `attempt` must leave nothing behind when it fails. A fault of the machine, the settings or the code is raised.
    """
    import duckdb

    try:
        attempt(messages)
        return
    # DuckDB's message may quote the input, and cannot itself be decoded if that is cut inside a character.
    except (duckdb.DataError, duckdb.InvalidInputException, duckdb.OutOfMemoryException, UnicodeDecodeError) as error:
        # Its text may quote a guest's name.
        fault = type(error).__name__
    if len(messages) == 1:
        # If it fails with no message at all, this one is not to blame.
        attempt(messages[:0])
        yield messages[0], f"A message makes the reader fail ({fault}). Look for an unusual or very large value in it."
        return
    yield from failing_messages(attempt, messages[: len(messages) // 2])
    yield from failing_messages(attempt, messages[len(messages) // 2 :])
