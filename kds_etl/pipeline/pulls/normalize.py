"""normalize_load: reads replies into staging rows. An unreadable record is set aside, and its last good one stays."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from kds_etl.ledger.records import FailedPackage, RawBatch
from kds_etl.pipeline.adapter import SetAside, StageContext, StageResult
from kds_etl.pipeline.normalized import staging_rows, write_rows
from kds_etl.pipeline.pulls.readings import Reading, Replies, choice_key
from kds_etl.pipeline.pulls.replies import RawReply
from kds_etl.pipeline.pulls.source import PulledSource, Record, Row
from kds_etl.pipeline.workspace import Workspace

if TYPE_CHECKING:
    import pyarrow as pa

# The tables that every pulled source declares. The second is for those whose records have dates of their own.
PULLS, STRAYS = "pulls", "strays"
_SUPERSEDED = "superseded"
_LISTED_RECORDS = 20


def normalize_load(source: PulledSource, context: StageContext) -> StageResult:
    result, pieces, replies = StageResult(), defaultdict[str, list["pa.Table"]](list), Replies(source, context)
    for raw in context.raw_batches:
        counts, held = result.counts[raw.batch_id], defaultdict[str, list[str]](list)
        for key in raw.files:
            reply, reading = RawReply.at(key), replies.reading(key)
            if replies.loss(key):
                if replies.later(key):
                    counts.ignored += reading.size
                else:
                    held[reply.location_id].append(key)
                continue
            records, lacking = list(reading.kept.values()), 0
            counts.duplicate += reading.duplicates
            if reading.unreadable and replies.is_superseded(key):
                counts.ignored += sum(map(len, reading.unreadable.values()))
            elif reading.unreadable:
                _report(result, raw, key, reading)
                records += (last_good := replies.last_good(key)).values()
                # They are received a second time, from their earlier replies.
                counts.received += len(last_good)
                lacking = sum(map(len, reading.unreadable.values())) - len(last_good)
            for name, rows in _rows(raw, reply, records, is_whole=not reply.was_open and lacking <= 0).items():
                pieces[name].append(staging_rows(context.project.staging_table(source.name, name), raw.batch_id, rows))
        for keys in held.values():
            _hold(result, raw, keys, replies)
    result.rows = write_rows(context, pieces)
    _resolve_superseded(context, replies)
    return result


def preview(workspace: Workspace, package: FailedPackage) -> list[str]:
    """Places only, since the records may hold guests' names."""
    if "held" in package.details:
        return [f"To load it: kds-etl failed replay {package.id} --replace"]
    return [f"Records {', '.join(map(str, package.details['places']))} of the reply, counting from 1."]


def _rows(raw: RawBatch, reply: RawReply, records: Iterable[Record], *, is_whole: bool) -> dict[str, list[Row]]:
    shared: Row = {"location_id": reply.location_id, "pull_number": raw.number}
    operations = [reply.operation, *[f"{reply.operation} in part"] * (not is_whole)]
    rows = defaultdict(list, {PULLS: [shared | {"operation": operation} for operation in operations]})
    for record in records:
        for table, row in record.rows:
            rows[table].append(row | shared)
        if record.own_date not in (None, raw.business_date):
            rows[STRAYS].append(shared | {"record_id": str(record.key), "own_date": record.own_date})
    return rows


def _report(result: StageResult, raw: RawBatch, key: str, reading: Reading) -> None:
    reply = RawReply.at(key)
    whose = f"{reply.operation} for location {reply.location_id} on {raw.business_date}"
    for problem, places in reading.unreadable.items():
        reason = f"{whose}: {problem}. Any last good version still counts. Correct it at the source, then pull again."
        details = {"places": places[:_LISTED_RECORDS], "business_date": str(raw.business_date)}
        result.set_aside.append(SetAside(raw.batch_id, reason, len(places), [key], details, f"{whose}: {problem}"))
    if not reading.kept:
        result.errors.append(f"No record of {whose} could be read, so the last good ones are kept.")


def _hold(result: StageResult, raw: RawBatch, keys: list[str], replies: Replies) -> None:
    """One location's replies, which one decision settles."""
    location_id, size = RawReply.at(keys[0]).location_id, sum(replies.reading(key).size for key in keys)
    held = {choice_key(key): f"The reply to {RawReply.at(key).operation} {replies.loss(key)}." for key in keys}
    reason = (
        f"Location {location_id} on {raw.business_date} keeps its last good day. {' '.join(held.values())} "
        "Replay it with --replace if that is right."
    )
    # An empty reply counts as one.
    result.counts[raw.batch_id].received += not size
    details = {"held": held, "may_add": False, "business_date": str(raw.business_date)}
    result.set_aside.append(SetAside(raw.batch_id, reason, size or 1, keys, details, f"{location_id} held"))


def _resolve_superseded(context: StageContext, replies: Replies) -> None:
    """Each pull has the whole day, so only the latest one's problems remain to be fixed."""
    packages, partition = context.workspace.ledger.packages, context.partition
    for package in packages.unresolved(source_type=partition.source_type, tenant_id=partition.tenant_id):
        is_over = replies.later if "held" in package.details else replies.is_superseded
        if package.details.get("business_date") == str(partition.business_date) and all(map(is_over, package.files)):
            packages.resolve(package.id, _SUPERSEDED)
