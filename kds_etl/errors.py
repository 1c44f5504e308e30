"""The errors that users see as a message rather than a traceback."""


class KdsEtlError(Exception):
    """Something failed for a reason that the message explains. Trying again may help."""


class PermanentError(KdsEtlError):
    """Trying again cannot help until someone changes the models, the settings or the input."""


class UsageError(PermanentError):
    """A wrong call or wrong settings."""
