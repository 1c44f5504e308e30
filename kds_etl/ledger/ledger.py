"""Batches, and the one transaction that records a stage's whole outcome."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import date
from typing import Any

import sqlalchemy as sa

from kds_etl.identity import Stage
from kds_etl.ledger.checkpoints import Checkpoints
from kds_etl.ledger.locks import Locks
from kds_etl.ledger.notes import Notes
from kds_etl.ledger.packages import Packages
from kds_etl.ledger.records import Batch, Counts, FailedPackage, Partition, RawBatch, utc_now
from kds_etl.ledger.tables import batches, checkpoints, failed_packages, notes, raw_batches, raw_files


class Ledger:
    def __init__(self, engine: sa.Engine, locks: Locks) -> None:
        self.engine = engine
        self.locks = locks
        self.checkpoints = Checkpoints(engine)
        self.packages = Packages(engine)
        self.notes = Notes(engine)

    def start(
        self,
        partition: Partition,
        stage: Stage,
        *,
        ingestion_mode: str,
        company_id: str,
        trigger: str,
        requested_by: str,
        run_id: str | None = None,
        upstream_batch_id: str | None = None,
    ) -> Batch:
        now = utc_now()
        values = asdict(partition) | {
            "batch_id": f"{now:%Y%m%dT%H%M%S%f}-{secrets.token_hex(3)}",
            "upstream_batch_id": upstream_batch_id,
            "ingestion_mode": ingestion_mode,
            "company_id": company_id,
            "stage": stage,
            "trigger": trigger,
            "requested_by": requested_by,
            "run_id": run_id,
            "status": "running",
            "started_at": now,
            "counts": {},
            "details": {},
        }
        with self.engine.begin() as connection:
            return Batch(**connection.execute(batches.insert().returning(batches), values).mappings().one())

    def succeed(
        self,
        batch: Batch,
        counts: Mapping[str, Counts],
        details: Mapping[str, Any],
        packages: Sequence[FailedPackage] = (),
        raw_batch: RawBatch | None = None,
    ) -> None:
        """`counts` has an entry for each raw batch that moves on a stage: those consumed, or the new `raw_batch`."""
        total = sum(counts.values(), Counts())
        self.locks.confirm()
        with self.engine.begin() as connection:
            self._finish(connection, batch, status="succeeded", counts=asdict(total), details=dict(details))
            if raw_batch:
                self.checkpoints.add(connection, batch, raw_batch)
            if counts:
                self.checkpoints.advance(connection, batch, counts)
                self.packages.replace(connection, batch.stage, list(counts), packages)

    def fail(self, batch: Batch, error: str, details: Mapping[str, Any]) -> None:
        with self.engine.begin() as connection:
            self._finish(connection, batch, status="failed", error=error, details=dict(details))

    def with_running_batches(self) -> list[tuple[str, str]]:
        """Pairs of source and tenant."""
        query = sa.select(batches.c.source_type, batches.c.tenant_id).where(batches.c.status == "running").distinct()
        with self.engine.connect() as connection:
            return [(row.source_type, row.tenant_id) for row in connection.execute(query)]

    def fail_abandoned(self, source_type: str, tenant_id: str) -> None:
        """The caller holds the lock that every live batch of this source and tenant would hold."""
        with self.engine.begin() as connection:
            connection.execute(
                batches.update()
                .where(batches.c.status == "running", batches.c.tenant_id == tenant_id)
                .where(batches.c.source_type == source_type)
                .values(status="failed", finished_at=utc_now(), error="Its process ended before it did.")
            )

    def batches(self, tenant_id: str, *, last: int | None = None, **equal: str | date) -> list[Batch]:
        """A tenant's batches whose fields have the given values, oldest first."""
        query = sa.select(batches).filter_by(tenant_id=tenant_id, **equal).order_by(batches.c.number.desc())
        with self.engine.connect() as connection:
            return [Batch(**row) for row in connection.execute(query.limit(last)).mappings()][::-1]

    def remove_tenant(self, tenant_id: str) -> int:
        """Returns the number of records deleted."""
        own = sa.select(raw_batches.c.batch_id).filter_by(tenant_id=tenant_id)
        deletes = [table.delete().where(table.c.raw_batch_id.in_(own)) for table in (raw_files, checkpoints)]
        deletes += [t.delete().filter_by(tenant_id=tenant_id) for t in (raw_batches, batches, failed_packages, notes)]
        with self.engine.begin() as connection:
            return sum(connection.execute(delete).rowcount for delete in deletes)

    @staticmethod
    def _finish(connection: sa.Connection, batch: Batch, **values: Any) -> None:
        connection.execute(batches.update().filter_by(number=batch.number).values(finished_at=utc_now(), **values))
