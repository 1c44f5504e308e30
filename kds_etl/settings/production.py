"""The settings that name services beyond one machine. Secrets are never among them, only their variables' names."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import parse_qs, urlsplit

from pydantic import AfterValidator, Field, model_validator

from kds_etl.settings.section import Section


def is_s3(lake: str) -> bool:
    return lake.startswith("s3://")


def is_postgresql(ledger: str) -> bool:
    return ledger.startswith(("postgresql://", "postgres://"))


def _lake(location: str) -> str:
    if "://" in location and not re.fullmatch(r"s3://[a-z0-9][a-z0-9.-]+(/[\w=-][\w.=-]*)*/?", location, re.ASCII):
        raise ValueError("give a folder, or s3://BUCKET/PREFIX with letters, digits, '.', '-' and '_' in the prefix")
    return location


def _ledger(location: str) -> str:
    if not re.search(r"://|\b(host|dbname|password) *=", location):
        return location
    if not is_postgresql(location):
        raise ValueError("give a file, or postgresql://USER@HOST:PORT/DATABASE")
    if re.match(r"\w+://[^/]*:.*@", location) or any("password" in key for key in parse_qs(location.partition("?")[2])):
        raise ValueError("leave the password out of the URL, and set PGPASSWORD")
    try:
        _ = urlsplit(location).port
    except ValueError:
        raise ValueError("the URL's host or port is not valid") from None
    return location


LakeLocation = Annotated[str, Field(min_length=1), AfterValidator(_lake)]
LedgerLocation = Annotated[str, Field(min_length=1), AfterValidator(_ledger)]


class Redshift(Section):
    """`[redshift.NAME]`: a database. `password_env`, `cluster` or `workgroup` says how to log in."""

    host: str = Field(min_length=1)
    port: int = Field(5439, ge=1, le=65535)
    database: str = Field(min_length=1)
    user: str | None = None
    password_env: str | None = Field(None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    cluster: str | None = None
    workgroup: str | None = None
    region: str | None = None
    # The role with which Redshift itself reads and writes the lake.
    iam_role: str = Field("default", pattern=r"^(default|arn:aws[\w-]*:iam::\d{12}:role/[\w+=,.@/:-]+)$")
    sslmode: Literal["verify-full", "verify-ca", "disable"] = "verify-full"

    @model_validator(mode="after")
    def _has_one_login(self) -> Self:
        if sum(map(bool, (self.password_env, self.cluster, self.workgroup))) != 1:
            raise ValueError("give one of password_env, cluster (for IAM) and workgroup (for IAM on Serverless)")
        if bool(self.user) == bool(self.workgroup):
            raise ValueError("give user with password_env or cluster. With workgroup, the IAM role is the user")
        if self.sslmode == "disable" and not self.password_env:
            raise ValueError("an IAM login needs TLS, so sslmode cannot be disable")
        return self


class Retention(Section):
    """`[retention]`: what `kds-etl compact` does, and whether the daemon and `--follow` do the same each day."""

    compact_after_days: int = Field(default=2, ge=1)
    # Unset, every run is kept.
    keep_runs_days: int | None = Field(default=None, ge=1)
    keep_delta_hours: int = Field(default=24, ge=1, le=87_600)
    # Unset, raw keeps names for ever.
    keep_personal_days: int | None = Field(default=None, ge=1)
    # Besides those that each source knows of.
    personal_fields: tuple[str, ...] = ()
    daily: bool = True
