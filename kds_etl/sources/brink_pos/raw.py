"""The names of replies in the raw layer. Each says whose reply it is, so reading it again needs no settings."""

import hashlib
from dataclasses import dataclass
from urllib.parse import quote, unquote

from kds_etl.lake import layout
from kds_etl.ledger.records import Batch
from kds_etl.sources.brink_pos.soap import OPERATIONS, Operation


@dataclass(frozen=True)
class RawReply:
    location_id: str
    operation: Operation
    digest: str

    @classmethod
    def of(cls, location_id: str, operation: Operation, content: bytes) -> "RawReply":
        return cls(location_id, operation, hashlib.sha256(content).hexdigest()[:20])

    @classmethod
    def at(cls, key: str) -> "RawReply":
        operation, digest, location = key.rpartition("/")[2].removesuffix(".xml").split("-", 2)
        return cls(unquote(location), OPERATIONS[operation], digest)

    def key(self, batch: Batch) -> str:
        folder = f"{layout.raw(batch.source_type, batch.tenant_id, batch.business_date)}/{batch.batch_id}"
        return f"{folder}/{self.operation.name}-{self.digest}-{quote(self.location_id, safe='')}.xml"
