"""Batches, and the one transaction that records a stage's whole outcome."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import date
from typing import Any

import sqlalchemy as sa

from kds_etl.identity import Stage
from kds_etl.ledger.checkpoints import Checkpoints
from kds_etl.ledger.decisions import Decisions
from kds_etl.ledger.locks import Locks
from kds_etl.ledger.notes import Notes
from kds_etl.ledger.packages import Packages
from kds_etl.ledger.records import Batch, Counts, Partition, Pass, RawBatch, utc_now
from kds_etl.ledger.states import States
from kds_etl.ledger.tables import (
    batches,
    checkpoints,
    decisions,
    failed_packages,
    notes,
    raw_batches,
    raw_files,
    source_states,
)

_RECOVERY = "recovery"
_WITHOUT_RUN = (batches.c.run_id.is_(None), batches.c.status != "running", batches.c.trigger != _RECOVERY)


class Ledger:
    def __init__(self, engine: sa.Engine, locks: Locks) -> None:
        self.engine = engine
        self.locks = locks
        self.checkpoints = Checkpoints(engine)
        self.packages = Packages(engine)
        self.states = States(engine)
        self.decisions = Decisions(engine)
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
        details: Mapping[str, Any] | None = None,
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
            "details": dict(details or {}),
        }
        with self.engine.begin() as connection:
            return Batch(**connection.execute(batches.insert().returning(batches), values).mappings().one())

    def succeed(
        self, batch: Batch, details: Mapping[str, Any], done: Pass, state: dict[str, Any] | None = None
    ) -> Batch:
        total = sum(done.counts.values(), Counts())
        self.locks.confirm()
        with self.engine.begin() as connection:
            finished = self._finish(connection, batch, details, status="succeeded", counts=asdict(total))
            if done.new_raw:
                self.checkpoints.add(connection, batch.source_type, batch.tenant_id, done.new_raw)
            if done.counts:
                self.checkpoints.advance(connection, batch, done)
                self.packages.replace(connection, batch.stage, done)
            if state is not None:
                self.states.write(connection, batch.source_type, batch.tenant_id, state)
        return finished

    def adopt(self, source_type: str, tenant_id: str, raw: RawBatch, counts: Counts, **labels: str) -> None:
        """Records a raw batch that the lake has, unless it is known. `labels` are further fields of its batch."""
        now = utc_now()
        outcome = {"tenant_id": tenant_id, "status": "succeeded", "finished_at": now, "counts": asdict(counts)}
        outcome |= {"details": {"raw_batches": [raw.batch_id]}, "error": None}
        values = labels | {"batch_id": raw.batch_id, "source_type": source_type, "business_date": raw.business_date}
        values |= {"stage": Stage.EXTRACT_RAW, "trigger": _RECOVERY, "requested_by": "kds-etl", "started_at": now}
        with self.engine.begin() as connection:
            if connection.scalar(sa.select(raw_batches.c.number).filter_by(batch_id=raw.batch_id)) is not None:
                return
            if not connection.execute(batches.update().filter_by(batch_id=raw.batch_id).values(outcome)).rowcount:
                connection.execute(batches.insert(), values | outcome)
            batch = Batch(**connection.execute(sa.select(batches).filter_by(batch_id=raw.batch_id)).mappings().one())
            self.checkpoints.add(connection, source_type, tenant_id, raw)
            self.checkpoints.advance(connection, batch, Pass({raw.batch_id: counts}))

    def fail(self, batch: Batch, error: str, details: Mapping[str, Any]) -> None:
        with self.engine.begin() as connection:
            self._finish(connection, batch, details, status="failed", error=error)

    def with_running_batches(self) -> list[tuple[str, str]]:
        """Pairs of source and tenant."""
        query = sa.select(batches.c.source_type, batches.c.tenant_id).where(batches.c.status == "running").distinct()
        with self.engine.connect() as connection:
            return [(row.source_type, row.tenant_id) for row in connection.execute(query)]

    def fail_abandoned(self, source_type: str, tenant_id: str) -> list[Batch]:
        """The caller holds the lock that every live batch of this source and tenant would hold."""
        running = batches.update().filter_by(status="running", tenant_id=tenant_id, source_type=source_type)
        ended = running.values(status="failed", finished_at=utc_now(), error="Its process ended before it did.")
        with self.engine.begin() as connection:
            return [Batch(**row) for row in connection.execute(ended.returning(batches)).mappings()]

    def batches(self, tenant_id: str, *, last: int | None = None, **equal: str | date) -> list[Batch]:
        """A tenant's batches whose fields have the given values, oldest first."""
        query = sa.select(batches).filter_by(tenant_id=tenant_id, **equal).order_by(batches.c.number.desc())
        with self.engine.connect() as connection:
            return [Batch(**row) for row in connection.execute(query.limit(last)).mappings()][::-1]

    def without_run(self, source_type: str, tenant_id: str) -> list[Batch]:
        """The finished batches that Dagster has not been told of, oldest first."""
        query = sa.select(batches).filter_by(source_type=source_type, tenant_id=tenant_id).where(*_WITHOUT_RUN)
        with self.engine.connect() as connection:
            return sorted((Batch(**row) for row in connection.execute(query).mappings()), key=lambda b: b.number)

    def tenants_without_run(self, source_type: str) -> list[str]:
        query = sa.select(batches.c.tenant_id).filter_by(source_type=source_type).where(*_WITHOUT_RUN).distinct()
        with self.engine.connect() as connection:
            return list(connection.scalars(query))

    def set_run(self, told: Sequence[Batch], run_id: str) -> None:
        if told:
            update = batches.update().where(batches.c.number == sa.bindparam("told")).values(run_id=run_id)
            with self.engine.begin() as connection:
                connection.execute(update, [{"told": batch.number} for batch in told])

    def hand_over(self, source_type: str, old_id: str, new_id: str) -> None:
        """Gives the old id's batches to the new, and forgets the rest, which the new id's journal now has."""
        with self.engine.begin() as connection:
            scope = {"source_type": source_type, "tenant_id": old_id}
            connection.execute(batches.update().filter_by(**scope).values(tenant_id=new_id))
            self._delete(connection, **scope)

    def remove_tenant(self, tenant_id: str) -> int:
        """Returns the number of records deleted."""
        with self.engine.begin() as connection:
            return self._delete(connection, tenant_id=tenant_id)

    @staticmethod
    def _delete(connection: sa.Connection, **scope: str) -> int:
        own = sa.select(raw_batches.c.batch_id).filter_by(**scope)
        deletes = [table.delete().where(table.c.raw_batch_id.in_(own)) for table in (raw_files, checkpoints)]
        tables = (raw_batches, batches, failed_packages, notes, source_states, decisions)
        deletes += [table.delete().filter_by(**scope) for table in tables]
        return sum(connection.execute(delete).rowcount for delete in deletes)

    @staticmethod
    def _finish(connection: sa.Connection, batch: Batch, details: Mapping[str, Any], **values: Any) -> Batch:
        values |= {"finished_at": utc_now(), "details": {**batch.details, **details}}
        connection.execute(batches.update().filter_by(number=batch.number), values)
        return replace(batch, **values)
