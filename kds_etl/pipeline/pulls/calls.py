"""Calls for one location, with their pauses and retries. No secret leaves this module, except in a request."""

import os
import re
import time
from dataclasses import dataclass, field
from datetime import date
from http import HTTPStatus
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, quote_plus

from kds_etl.pipeline.pulls.errors import PullError, RefusalError
from kds_etl.pipeline.pulls.pacing import Pacer
from kds_etl.pipeline.pulls.source import Operation

if TYPE_CHECKING:
    import requests

# A busy store's day is several megabytes.
MOST_REPLY_BYTES = 128 << 20
# The least wait before each retry. seconds_between_calls applies as well.
BACK_OFF_SECONDS = (0.5, 1.0, 2.0, 4.0)
_CONNECT_SECONDS, _LONGEST_RETRY_AFTER, _LONGEST_MESSAGE = 15, 300, 400


@dataclass(frozen=True)
class Reply:
    """A success, as received. `marks` has a hash of each record."""

    content: bytes
    marks: list[int]

    @classmethod
    def of(cls, operation: Operation, content: bytes) -> "Reply":
        return cls(content, [hash(operation.as_text(record)) for record in operation.records(content)])


@dataclass
class Call:
    """What an operation's `fetch` is given. `settings` is of the source's own class."""

    settings: Any
    location_id: str
    day: date
    operation: Operation
    _pacer: Pacer
    _wait: float = 0
    _secrets: set[str] = field(default_factory=set, repr=False)

    def secret(self, variable: str) -> str:
        """From the environment. It is masked in any error."""
        token = os.environ.get(variable, "").strip()
        if not token:
            raise PullError(f"The environment variable {variable} is not set")
        if not re.fullmatch(r"[!-~]+", token):
            raise PullError(f"The environment variable {variable} has spaces or characters that no token has")
        self._secrets |= {token, quote(token, safe=""), quote_plus(token)}
        return token

    @property
    def location_token(self) -> str:
        return self.secret(self.settings.location_token_env[self.location_id])

    def request(self, method: str, path: str, **options: Any) -> bytes:
        """The body of a 200. `options` are those of `requests`, such as `params`, `headers` and `data`."""
        import requests

        timeout = self.settings.timeout_seconds
        try:
            with self._pacer.turn(self.location_id, self.operation.name, self._wait), requests.Session() as session:
                deadline, self._wait = time.monotonic() + timeout, 0
                # A proxy could not reach this machine's loopback, and would see the tokens in clear.
                session.trust_env = not self.settings.is_loopback
                with session.request(
                    method,
                    f"{self.settings.url}/{path.removeprefix('/')}",
                    timeout=(min(_CONNECT_SECONDS, timeout), timeout),
                    # A redirect would take the tokens along.
                    allow_redirects=False,
                    stream=True,
                    **options,
                ) as response:
                    content = _content(response, deadline)
        except requests.RequestException as error:
            is_transient = not isinstance(error, requests.exceptions.SSLError | ValueError)
            raise PullError(f"no reply from {self.settings.url}: {error}", is_transient=is_transient) from None
        if response.status_code != HTTPStatus.OK:
            raise self._http_error(response, content)
        return content

    def make(self, *, retry: bool = True) -> Reply:
        """Retries what may pass, then raises PullError."""
        back_off = list(BACK_OFF_SECONDS)
        while True:
            try:
                return self._attempt()
            except PullError as error:
                if not (retry and error.is_transient and back_off):
                    message = f"{self.operation.name}: {self._without_secrets(str(error))}"
                    is_outage = error.is_transient and not isinstance(error, RefusalError)
                    raise PullError(message, is_transient=is_outage) from None
                self._wait = max(back_off.pop(0), min(error.retry_after, _LONGEST_RETRY_AFTER))

    def _attempt(self) -> Reply:
        try:
            return Reply.of(self.operation, self.operation.fetch(self))
        except (ValueError, LookupError, TypeError) as error:
            # Such as a login page where JSON was expected. The error's own text may quote it.
            raise PullError(f"the reply is not of the expected form ({type(error).__name__})") from None

    def _http_error(self, response: "requests.Response", content: bytes) -> PullError:
        status, retry_after = response.status_code, response.headers.get("Retry-After", "")
        message, is_transient = f"HTTP {status}", status == HTTPStatus.TOO_MANY_REQUESTS or status >= 500
        try:
            Reply.of(self.operation, content)
        except RefusalError as refusal:
            message, is_transient = f"{message}, {refusal}", is_transient and refusal.is_transient
        except (PullError, ValueError, LookupError, TypeError):
            # Such as a proxy's error page, which adds nothing to the status.
            pass
        return PullError(
            message, is_transient=is_transient, retry_after=int(retry_after) if retry_after.isdecimal() else 0
        )

    def _without_secrets(self, message: str) -> str:
        """A server may echo what it refused."""
        for token in sorted(self._secrets, key=len, reverse=True):
            message = message.replace(token, "[token]")
        return " ".join(message.split())[:_LONGEST_MESSAGE]


def _content(response: "requests.Response", deadline: float) -> bytes:
    """The limit is on the bytes after any decompression."""
    content = bytearray()
    for chunk in response.iter_content(1 << 16):
        content += chunk
        if len(content) > MOST_REPLY_BYTES:
            raise PullError(f"the reply is larger than {MOST_REPLY_BYTES:,} bytes")
        if time.monotonic() > deadline:
            raise PullError("the reply took longer than timeout_seconds", is_transient=True)
    return bytes(content)
