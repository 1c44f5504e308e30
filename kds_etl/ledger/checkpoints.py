"""Which raw batches each stage has consumed.

Every raw batch names the stage that must take it next. So a batch that finishes late is never skipped, as it would be
under a high-water mark, and finding unfinished work costs the same however long the history is.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from datetime import date
from typing import Any

import sqlalchemy as sa

from kds_etl.identity import Stage
from kds_etl.ledger.records import Batch, Counts, Partition, RawBatch, Waiting, utc_now
from kds_etl.ledger.tables import batches, checkpoints, raw_batches, raw_files

_raw = raw_batches.c


class Checkpoints:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def waiting(self, source_type: str, tenant_id: str | None = None) -> list[Waiting]:
        group = (_raw.tenant_id, _raw.business_date, _raw.next_stage)
        query = sa.select(*group, sa.func.min(_raw.waiting_since)).group_by(*group)
        query = query.where(_raw.next_stage.in_(list(Stage)), _raw.source_type == source_type)
        if tenant_id:
            query = query.where(_raw.tenant_id == tenant_id)
        with self._engine.connect() as connection:
            rows: Sequence[Any] = connection.execute(query).all()
        return [Waiting(Partition(source_type, t, day), Stage(stage), since) for t, day, stage, since in rows]

    def raw_batches(
        self, source_type: str, tenant_id: str, limit: int | None = None, **equal: object
    ) -> list[RawBatch]:
        """Those whose fields, such as `business_date` or `next_stage`, have the given values, oldest first."""
        chosen = sa.select(raw_batches).filter_by(source_type=source_type, tenant_id=tenant_id, **equal)
        # Sorting on an expression keeps SQLite from walking a partition's whole history for the order.
        rows = chosen.order_by(_raw.number + 0).limit(limit).subquery()
        query = sa.select(rows.c.batch_id, rows.c.number, rows.c.business_date, rows.c.size, raw_files.c.key)
        query = query.join(raw_files, raw_files.c.raw_batch_id == rows.c.batch_id)
        files: dict[tuple[str, int, date, int], list[str]] = defaultdict(list)
        with self._engine.connect() as connection:
            for row in connection.execute(query.order_by("number", raw_files.c.position)):
                files[row.batch_id, row.number, row.business_date, row.size].append(row.key)
        return [RawBatch(*identity, tuple(keys)) for identity, keys in files.items()]

    def business_dates(self, source_type: str, tenant_id: str) -> list[date]:
        query = sa.select(_raw.business_date).filter_by(source_type=source_type, tenant_id=tenant_id).distinct()
        with self._engine.connect() as connection:
            return sorted(connection.scalars(query))

    def has_others(self, source_type: str, tenant_id: str, raw_batch_ids: Sequence[str]) -> bool:
        query = sa.select(_raw.batch_id).filter_by(source_type=source_type, tenant_id=tenant_id)
        with self._engine.connect() as connection:
            return connection.scalar(query.where(_raw.batch_id.not_in(raw_batch_ids)).limit(1)) is not None

    def taken(self, raw_keys: Sequence[str]) -> set[str]:
        """Those of the keys that belong to a raw batch."""
        with self._engine.connect() as connection:
            return set(connection.scalars(sa.select(raw_files.c.key).where(raw_files.c.key.in_(raw_keys))))

    def newest_batch(self, raw_batch_ids: Sequence[str], stage: Stage) -> str | None:
        """The newest batch of the stage that consumed any of these."""
        query = sa.select(checkpoints.c.batch_id).join(batches, batches.c.batch_id == checkpoints.c.batch_id)
        query = query.where(checkpoints.c.raw_batch_id.in_(raw_batch_ids), checkpoints.c.stage == stage)
        with self._engine.connect() as connection:
            batch_id: str | None = connection.scalar(query.order_by(batches.c.number.desc()).limit(1))
        return batch_id

    def with_input_left_out(self, source_type: str, tenant_id: str) -> list[str]:
        """The ids of the raw batches that had duplicates, or input that was set aside."""
        counted = sa.select(checkpoints.c.raw_batch_id).where(checkpoints.c.duplicate + checkpoints.c.set_aside > 0)
        query = sa.select(_raw.batch_id).filter_by(source_type=source_type, tenant_id=tenant_id)
        with self._engine.connect() as connection:
            return list(connection.scalars(query.where(_raw.batch_id.in_(counted)).order_by(_raw.number)))

    def with_rows_to_stage(self, raw_batch_ids: Sequence[str]) -> list[str]:
        """Those of the raw batches that had input left once they were normalized."""
        step = checkpoints.c
        left = sa.func.sum(step.received - step.duplicate - step.ignored - step.set_aside)
        query = sa.select(step.raw_batch_id).group_by(step.raw_batch_id).having(left > 0)
        query = query.where(step.raw_batch_id.in_(raw_batch_ids), step.stage.in_(Stage.LOAD_TO_STAGING.earlier))
        with self._engine.connect() as connection:
            return list(connection.scalars(query))

    def rewind(self, source_type: str, tenant_id: str, stage: Stage, **equal: object) -> None:
        """Make the stage take again the raw batches that are past it. The caller holds the source's lock."""
        past = _raw.next_stage.is_(None) | _raw.next_stage.in_(stage.later)
        update = raw_batches.update().filter_by(source_type=source_type, tenant_id=tenant_id, **equal).where(past)
        with self._engine.begin() as connection:
            connection.execute(update.values(next_stage=stage, waiting_since=utc_now()))

    def reconciliation(self, partition: Partition) -> Counts:
        """The counts of the partition's raw batches that have been through staging."""
        sums = [sa.func.coalesce(sa.func.sum(checkpoints.c[field.name]), 0) for field in fields(Counts)]
        staged = _raw.next_stage.is_(None) | _raw.next_stage.in_(Stage.LOAD_TO_STAGING.later)
        chosen = sa.select(_raw.batch_id).filter_by(**asdict(partition)).where(staged)
        with self._engine.connect() as connection:
            totals: Any = connection.execute(sa.select(*sums).where(checkpoints.c.raw_batch_id.in_(chosen))).one()
        return Counts(*map(int, totals))

    @staticmethod
    def add(connection: sa.Connection, batch: Batch, raw: RawBatch) -> None:
        shared = ("batch_id", "number", "source_type", "tenant_id", "business_date")
        values = {name: getattr(batch, name) for name in shared} | {"size": raw.size, "waiting_since": utc_now()}
        connection.execute(raw_batches.insert(), values)
        files = [{"key": key, "raw_batch_id": raw.batch_id, "position": n} for n, key in enumerate(raw.files)]
        connection.execute(raw_files.insert(), files)

    @staticmethod
    def advance(connection: sa.Connection, batch: Batch, counts: Mapping[str, Counts]) -> None:
        ids, identity = list(counts), {"stage": batch.stage, "batch_id": batch.batch_id}
        connection.execute(checkpoints.delete().filter_by(stage=batch.stage).where(checkpoints.c.raw_batch_id.in_(ids)))
        connection.execute(checkpoints.insert(), [identity | vars(counts[i]) | {"raw_batch_id": i} for i in ids])
        next_stage = next(iter(Stage(batch.stage).later), None)
        connection.execute(raw_batches.update().where(_raw.batch_id.in_(ids)).values(next_stage=next_stage))
