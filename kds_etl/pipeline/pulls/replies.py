"""The names of replies in the raw layer. Each says whose reply it is, so reading it again needs no settings."""

import hashlib
from dataclasses import dataclass
from urllib.parse import quote, unquote

from kds_etl.lake import layout
from kds_etl.ledger.records import Batch

_OPEN = ".open"


@dataclass(frozen=True)
class RawReply:
    location_id: str
    operation: str
    digest: str
    # Whether its day was still being traded.
    was_open: bool

    @classmethod
    def of(cls, location_id: str, operation: str, content: bytes, *, was_open: bool = False) -> "RawReply":
        return cls(location_id, operation, hashlib.sha256(content).hexdigest()[:20], was_open)

    @classmethod
    def at(cls, key: str) -> "RawReply":
        operation, digest, location = key.rpartition("/")[2].rpartition(".")[0].split("-", 2)
        return cls(unquote(location), operation, digest.removesuffix(_OPEN), digest.endswith(_OPEN))

    def key(self, batch: Batch, suffix: str) -> str:
        folder = f"{layout.raw(batch.source_type, batch.tenant_id, batch.business_date)}/{batch.batch_id}"
        digest = self.digest + _OPEN * self.was_open
        return f"{folder}/{self.operation}-{digest}-{quote(self.location_id, safe='')}.{suffix}"
