"""Which raw batches each stage has consumed.

Every raw batch names the stage that must take it next. So a batch that finishes late is never skipped, as it would be
under a high-water mark, and finding unfinished work costs the same however long the history is.
"""

from collections.abc import Sequence
from dataclasses import asdict, fields
from datetime import date
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from kds_etl.identity import Stage
from kds_etl.ledger.records import Batch, Counts, Partition, Pass, RawBatch, Waiting, utc_now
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
        query = sa.select(rows, raw_files.c.key).join(raw_files, raw_files.c.raw_batch_id == rows.c.batch_id)
        with self._engine.connect() as connection:
            found = connection.execute(query.order_by(rows.c.number, raw_files.c.position)).all()
        listed = []
        for _, group in groupby(found, lambda row: row.batch_id):
            first, *_ = files = list(group)
            identity = (first.batch_id, first.number, first.business_date, first.size)
            keys = tuple(row.key for row in files)
            listed.append(RawBatch(*identity, keys, first.taken_as, bool(first.is_partial)))
        return listed

    def count(self, source_type: str, tenant_id: str, **equal: object) -> int:
        chosen = sa.select(_raw.batch_id).filter_by(source_type=source_type, tenant_id=tenant_id, **equal)
        with self._engine.connect() as connection:
            return connection.scalar(sa.select(sa.func.count()).select_from(chosen.subquery())) or 0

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

    def rewind(self, source_type: str, tenant_id: str, stage: Stage, *, in_part: bool = False, **equal: object) -> None:
        """Make the stage take again the raw batches that are past it. Only `recovery.apply` calls this.

        With `in_part`, those whose rows are all in curated are marked as needing only some tables read again.
        """
        chosen = raw_batches.update().filter_by(source_type=source_type, tenant_id=tenant_id, **equal)
        is_curated = _raw.next_stage.is_(None) | (_raw.next_stage == Stage.CURATED_TO_S3)
        past = _raw.next_stage.is_(None) | _raw.next_stage.in_(stage.later)
        with self._engine.begin() as connection:
            if in_part:
                connection.execute(chosen.where(is_curated).values(is_partial=True))
            elif stage in Stage.STAGING_TO_CURATED.earlier:
                connection.execute(chosen.where(_raw.is_partial).values(is_partial=None))
            connection.execute(chosen.where(past).values(next_stage=stage, waiting_since=utc_now()))

    def reconciliation(self, partition: Partition) -> Counts:
        """The counts of the partition's raw batches that have been through staging."""
        sums = [sa.func.coalesce(sa.func.sum(checkpoints.c[field.name]), 0) for field in fields(Counts)]
        staged = _raw.next_stage.is_(None) | _raw.next_stage.in_(Stage.LOAD_TO_STAGING.later)
        chosen = sa.select(_raw.batch_id).filter_by(**asdict(partition)).where(staged)
        with self._engine.connect() as connection:
            totals: Any = connection.execute(sa.select(*sums).where(checkpoints.c.raw_batch_id.in_(chosen))).one()
        return Counts(*map(int, totals))

    @staticmethod
    def add(connection: sa.Connection, source_type: str, tenant_id: str, raw: RawBatch) -> None:
        values = {name: getattr(raw, name) for name in ("batch_id", "number", "business_date", "size", "taken_as")}
        scope = {"source_type": source_type, "tenant_id": tenant_id, "waiting_since": utc_now()}
        connection.execute(raw_batches.insert(), values | scope)
        files = [{"key": key, "raw_batch_id": raw.batch_id, "position": n} for n, key in enumerate(raw.files)]
        connection.execute(raw_files.insert(), files)

    @staticmethod
    def advance(connection: sa.Connection, batch: Batch, done: Pass) -> None:
        ids, stage, step = list(done.counts), Stage(batch.stage), checkpoints.c.stage
        parts = {f"{stage}:{table}": counts for table, counts in done.table_counts.items()}
        rest = {i: done.counts[i] - sum((part.get(i, Counts()) for part in parts.values()), Counts()) for i in ids}
        if done.only_tables is None:
            is_replaced, parts[stage] = step.startswith(stage, autoescape=True), rest
        else:
            is_replaced = step.in_([f"{stage}:{table}" for table in done.only_tables])
        connection.execute(checkpoints.delete().where(checkpoints.c.raw_batch_id.in_(ids), is_replaced))
        if rows := [
            vars(counts) | {"raw_batch_id": i, "stage": name, "batch_id": batch.batch_id}
            for name, part in parts.items()
            for i, counts in part.items()
        ]:
            connection.execute(checkpoints.insert(), rows)
        moved: sa.ColumnElement[bool] = _raw.batch_id.in_(ids)
        if done.covers:
            waits = (_raw.source_type == batch.source_type, _raw.tenant_id == batch.tenant_id, _raw.next_stage == stage)
            moved |= sa.and_(*waits, _raw.is_partial if done.covers == "partial" else sa.true())
        changes: dict[str, object] = {"next_stage": next(iter(stage.later), None)}
        changes |= {"is_partial": None} if stage == Stage.STAGING_TO_CURATED else {}
        connection.execute(raw_batches.update().where(moved).values(changes))
