"""The errors that users see as a message rather than a traceback."""


class KdsEtlError(Exception):
    """Something failed for a reason that the message explains. Trying again may help."""


class PermanentError(KdsEtlError):
    """Trying again cannot help until someone changes the models, the settings or the input."""


class UsageError(PermanentError):
    """A wrong call or wrong settings."""


def pass_on_interrupt(error: Exception) -> None:
    """For code that takes any error for a failure. DuckDB turns Ctrl-C into one, and keeps no trace of the signal."""
    if isinstance(error, RuntimeError) and str(error) == "Query interrupted":
        raise KeyboardInterrupt from None


def root_message(error: BaseException) -> str:
    """Libraries wrap the error that says most, and Dagster appends a stack to its message."""
    while error.__cause__ and not isinstance(error, KdsEtlError):
        error = error.__cause__
    return str(error).partition("Stack Trace:")[0].strip()
