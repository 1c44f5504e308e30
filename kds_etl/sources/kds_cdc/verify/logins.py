"""Reads a source database's URL from the environment. No message quotes any part of it."""

import os
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from kds_etl.errors import UsageError

Engine = Literal["postgresql", "mysql"]

_ENGINES: dict[str, Engine] = {
    "postgresql": "postgresql",
    "postgres": "postgresql",
    "mysql": "mysql",
    "mariadb": "mysql",
}


@dataclass(frozen=True)
class Login:
    variable: str
    engine: Engine
    # Any of host, port, user, password and database, and the URL's options.
    parts: dict[str, str] = field(repr=False)


def login_from(variable: str) -> Login:
    if not (text := os.environ.get(variable, "").strip()):
        raise UsageError(f"Set the variable {variable} to the source database's URL, as verify_url_env says.")
    if login := _parsed(variable, text):
        return login
    raise UsageError(
        f"{variable} does not hold a URL such as postgresql://USER:PASSWORD@HOST:PORT/DATABASE. It may also start "
        "with mysql:// or mariadb://. Percent-encode any of @ / ? # [ ] in a password."
    )


def _parsed(variable: str, text: str) -> Login | None:
    try:
        url = urlsplit(text.removeprefix("jdbc:"))
        port = url.port
    except ValueError:
        return None
    engine = _ENGINES.get(url.scheme.partition("+")[0])
    # A bare / ? or # in a password ends the host early, and a piece of the password would be looked up as one.
    if not engine or "://" not in text or url.fragment or "@" in url.path + url.query:
        return None
    given = {
        "host": url.hostname,
        "port": port,
        "user": url.username,
        "password": url.password,
        "database": url.path.removeprefix("/"),
    }
    parts = {name: unquote(str(value)) for name, value in given.items() if value}
    # Only a web form writes a space as a plus.
    return Login(variable, engine, parts | dict(parse_qsl(url.query.replace("+", "%2B"))))
