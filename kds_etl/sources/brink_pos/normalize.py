"""normalize_load: reads replies into staging rows. An unreadable record is set aside, and the rest load."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from kds_etl.ledger.records import FailedPackage, RawBatch
from kds_etl.pipeline.adapter import SetAside, StageContext, StageResult
from kds_etl.pipeline.normalized import staging_rows, text_limits, write_rows
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.brink_pos.fields import Fields, UnreadableError
from kds_etl.sources.brink_pos.raw import RawReply
from kds_etl.sources.brink_pos.rows import READERS, Record, Row
from kds_etl.sources.brink_pos.settings import SOURCE
from kds_etl.sources.brink_pos.soap import Operation, records

if TYPE_CHECKING:
    import pyarrow as pa

_SUPERSEDED = "superseded"
_LISTED_RECORDS = 20


@dataclass
class _Reading:
    """Of one reply."""

    kept: dict[Hashable, Record] = field(default_factory=dict)
    duplicates: int = 0
    # The places in the reply, from 1, of the records with each problem.
    unreadable: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))


def normalize_load(context: StageContext) -> StageResult:
    result, pieces = StageResult(), defaultdict[str, list["pa.Table"]](list)
    limits = {table.name: limit for table in context.staging_tables if (limit := text_limits(context, table))}
    newest = _newest_pulls(context)
    for raw in context.raw_batches:
        for key in raw.files:
            reply = RawReply.at(key)
            reading = _read(reply.operation, context.lake.get(key), limits)
            result.counts[raw.batch_id].duplicate += reading.duplicates
            if raw.number < newest[reply.location_id, reply.operation]:
                result.counts[raw.batch_id].ignored += sum(map(len, reading.unreadable.values()))
            else:
                _report(result, raw, key, reading)
            for name, rows in _rows(raw, reply, reading).items():
                pieces[name].append(staging_rows(context.project.staging_table(SOURCE, name), raw.batch_id, rows))
    result.rows = write_rows(context, pieces)
    _resolve_superseded(context, newest)
    return result


def preview(workspace: Workspace, package: FailedPackage) -> list[str]:
    """Places only, since the records hold guests' names."""
    return [f"Records {', '.join(map(str, package.details['places']))} of the reply, counting from 1."]


def _read(operation: Operation, content: bytes, limits: Mapping[str, Mapping[str, int]]) -> _Reading:
    reading = _Reading()
    for place, element in enumerate(records(operation, content), 1):
        try:
            record = READERS[operation](Fields(element))
            _check_lengths(record, limits)
        except UnreadableError as error:
            reading.unreadable[str(error)].append(place)
            continue
        earlier = reading.kept.get(record.key)
        reading.duplicates += earlier is not None
        if not (earlier and earlier.at) or (record.at and record.at >= earlier.at):
            reading.kept[record.key] = record
    return reading


def _check_lengths(record: Record, limits: Mapping[str, Mapping[str, int]]) -> None:
    for table, row in record.rows if limits else ():
        for column, most in limits.get(table, {}).items():
            if len(str(row.get(column) or "").encode()) > most:
                raise UnreadableError(f"{table}.{column} is longer than the {most} bytes declared for it")


def _rows(raw: RawBatch, reply: RawReply, reading: _Reading) -> dict[str, list[Row]]:
    # With no row in `pulls`, a reply of which nothing could be read does not replace the day with an empty one.
    if reading.unreadable and not reading.kept:
        return {}
    shared: Row = {"location_id": reply.location_id, "pull_number": raw.number}
    rows = defaultdict(list, pulls=[shared | {"operation": reply.operation.name}])
    for record in reading.kept.values():
        for table, row in record.rows:
            row.update(shared)
            rows[table].append(row)
    return rows


def _report(result: StageResult, raw: RawBatch, key: str, reading: _Reading) -> None:
    reply = RawReply.at(key)
    whose = f"{reply.operation.name} for location {reply.location_id} on {raw.business_date}"
    for problem, places in reading.unreadable.items():
        reason = f"{whose}: {problem}. Correct it at Brink, then pull the day again."
        details = {"places": places[:_LISTED_RECORDS], "business_date": str(raw.business_date), "pull": raw.number}
        result.set_aside.append(SetAside(raw.batch_id, reason, len(places), [key], details))
    if reading.unreadable and not reading.kept:
        result.errors.append(f"No record of {whose} could be read, so the last good ones are kept.")


def _newest_pulls(context: StageContext) -> Counter[tuple[str, Operation]]:
    """For each location and operation, the number of the partition's last raw batch that has its reply."""
    newest, day = Counter[tuple[str, Operation]](), context.partition.business_date
    for raw in context.workspace.ledger.checkpoints.raw_batches(SOURCE, context.tenant.id, business_date=day):
        for reply in map(RawReply.at, raw.files):
            newest[reply.location_id, reply.operation] = raw.number
    return newest


def _resolve_superseded(context: StageContext, newest: Counter[tuple[str, Operation]]) -> None:
    """Each pull has the whole day, so only the latest one's problems remain to be fixed."""
    packages, scope = context.workspace.ledger.packages, (SOURCE, context.tenant.id, str(context.batch.business_date))
    for package in packages.unresolved():
        if (package.source_type, package.tenant_id, package.details.get("business_date")) == scope:
            reply = RawReply.at(package.files[0])
            if package.details["pull"] < newest[reply.location_id, reply.operation]:
                packages.resolve(package.id, _SUPERSEDED)
