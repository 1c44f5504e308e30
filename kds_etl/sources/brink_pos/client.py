"""Calls to Brink for one location. No token leaves this module, except in a request's headers."""

import os
import re
import time
from dataclasses import dataclass
from datetime import date
from http import HTTPStatus

import requests

from kds_etl.sources.brink_pos.pacing import Pacer
from kds_etl.sources.brink_pos.settings import BrinkSettings
from kds_etl.sources.brink_pos.soap import BrinkError, Operation, RefusalError, records

# A busy store's day is several megabytes.
MOST_REPLY_BYTES = 128 << 20
# The least wait before each retry. seconds_between_calls applies as well.
BACK_OFF_SECONDS = (0.5, 1.0, 2.0, 4.0)
_CONNECT_SECONDS, _LONGEST_RETRY_AFTER, _LONGEST_MESSAGE = 15, 300, 400


@dataclass(frozen=True)
class Reply:
    """A success, as received."""

    content: bytes
    records: int


class Client:
    def __init__(self, settings: BrinkSettings, location_id: str, pacer: Pacer) -> None:
        self._settings, self._location_id, self._pacer = settings, location_id, pacer
        self._tokens = {
            "AccessToken": _token(settings.access_token_env),
            "LocationToken": _token(settings.location_token_env[location_id]),
        }

    def call(self, operation: Operation, day: date, *, retry: bool = True) -> Reply:
        """Retries what may pass, then raises BrinkError."""
        back_off, wait = list(BACK_OFF_SECONDS), 0.0
        while True:
            try:
                with self._pacer.turn(self._location_id, operation.name, wait):
                    return self._post(operation, day)
            except BrinkError as error:
                if not (retry and error.is_transient and back_off):
                    message = f"{operation.name}: {self._without_tokens(str(error))}"
                    is_outage = error.is_transient and not isinstance(error, RefusalError)
                    raise BrinkError(message, is_transient=is_outage) from None
                wait = max(back_off.pop(0), min(error.retry_after, _LONGEST_RETRY_AFTER))

    def _post(self, operation: Operation, day: date) -> Reply:
        timeout = self._settings.timeout_seconds
        deadline = time.monotonic() + timeout
        try:
            with requests.Session() as session:
                # A proxy could not reach this machine's loopback, and would see the tokens in clear.
                session.trust_env = not self._settings.is_loopback
                with session.post(
                    f"{self._settings.url}/{operation.service.path}",
                    operation.request(day),
                    headers={"Content-Type": "text/xml; charset=utf-8", "SOAPAction": operation.action} | self._tokens,
                    timeout=(min(_CONNECT_SECONDS, timeout), timeout),
                    # A redirect would take the tokens along.
                    allow_redirects=False,
                    stream=True,
                ) as response:
                    content = _content(response, deadline)
        except requests.RequestException as error:
            is_transient = not isinstance(error, requests.exceptions.SSLError | ValueError)
            raise BrinkError(f"no reply from {self._settings.url}: {error}", is_transient=is_transient) from None
        if response.status_code != HTTPStatus.OK:
            raise _http_error(response, operation, content)
        return Reply(content, sum(1 for _ in records(operation, content)))

    def _without_tokens(self, message: str) -> str:
        """A server may echo what it refused."""
        for token in sorted(self._tokens.values(), key=len, reverse=True):
            message = message.replace(token, "[token]")
        return " ".join(message.split())[:_LONGEST_MESSAGE]


def _token(variable: str) -> str:
    token = os.environ.get(variable, "").strip()
    if not token:
        raise BrinkError(f"The environment variable {variable} is not set")
    if not re.fullmatch(r"[!-~]+", token):
        raise BrinkError(f"The environment variable {variable} has spaces or characters that no token has")
    return token


def _content(response: requests.Response, deadline: float) -> bytes:
    """The limit is on the bytes after any decompression."""
    content = bytearray()
    for chunk in response.iter_content(1 << 16):
        content += chunk
        if len(content) > MOST_REPLY_BYTES:
            raise BrinkError(f"the reply is larger than {MOST_REPLY_BYTES:,} bytes")
        if time.monotonic() > deadline:
            raise BrinkError("the reply took longer than timeout_seconds", is_transient=True)
    return bytes(content)


def _http_error(response: requests.Response, operation: Operation, content: bytes) -> BrinkError:
    status, retry_after = response.status_code, response.headers.get("Retry-After", "")
    message, is_transient = f"HTTP {status}", status == HTTPStatus.TOO_MANY_REQUESTS or status >= 500
    try:
        sum(1 for _ in records(operation, content))
    except RefusalError as refusal:
        message, is_transient = f"{message}, {refusal}", is_transient and refusal.is_transient
    except BrinkError:
        # Such as a proxy's error page, which adds nothing to the status.
        pass
    return BrinkError(
        message, is_transient=is_transient, retry_after=int(retry_after) if retry_after.isdecimal() else 0
    )
