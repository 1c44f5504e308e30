"""What can go wrong with a call, and with one record of its reply."""

from kds_etl.errors import KdsEtlError


class PullError(KdsEtlError):
    """A call gave no usable reply. One that `is_transient` is tried again."""

    def __init__(self, message: str, *, is_transient: bool = False, retry_after: float = 0) -> None:
        super().__init__(message)
        self.is_transient, self.retry_after = is_transient, retry_after


class RefusalError(PullError):
    """The source itself answered, and said why not."""


class UnreadableError(Exception):
    """Names the field and what it should hold. Never the value, which may be personal."""
