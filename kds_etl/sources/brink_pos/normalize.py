"""normalize_load: reads replies into staging rows. An unreadable record is set aside, and its last good one stays."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from kds_etl.ledger.records import FailedPackage, RawBatch
from kds_etl.pipeline.adapter import SetAside, StageContext, StageResult
from kds_etl.pipeline.normalized import staging_rows, text_limits, write_rows
from kds_etl.pipeline.workspace import Workspace
from kds_etl.sources.brink_pos.fields import Fields, UnreadableError
from kds_etl.sources.brink_pos.raw import RawReply
from kds_etl.sources.brink_pos.rows import READERS, Record, Row, key_of
from kds_etl.sources.brink_pos.settings import SOURCE
from kds_etl.sources.brink_pos.soap import Operation, records

if TYPE_CHECKING:
    import pyarrow as pa

_SUPERSEDED = "superseded"
_LISTED_RECORDS = 20
# For each location and operation, the partition's replies, oldest first: their raw batches' numbers and their keys.
_Pulls = dict[tuple[str, Operation], list[tuple[int, str]]]


@dataclass
class _Reading:
    """Of one reply."""

    kept: dict[Hashable, Record] = field(default_factory=dict)
    duplicates: int = 0
    # The places in the reply, from 1, of the records with each problem.
    unreadable: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    # None stands for any key that cannot be read.
    unreadable_keys: set[Hashable] = field(default_factory=set)

    def may_hide(self, key: Hashable) -> bool:
        """Whether the record may be among the unreadable ones, and so has not vanished at Brink."""
        return key not in self.kept and not self.unreadable_keys.isdisjoint({key, None})


def normalize_load(context: StageContext) -> StageResult:
    result, pieces = StageResult(), defaultdict[str, list["pa.Table"]](list)
    limits = {table.name: limit for table in context.staging_tables if (limit := text_limits(context, table))}
    pulls = _pulls(context)
    for raw in context.raw_batches:
        for key in raw.files:
            reply = RawReply.at(key)
            reading = _read(reply.operation, context.lake.get(key), limits)
            result.counts[raw.batch_id].duplicate += reading.duplicates
            *earlier, (newest, _) = pulls[reply.location_id, reply.operation]
            if raw.number < newest:
                result.counts[raw.batch_id].ignored += sum(map(len, reading.unreadable.values()))
            else:
                _report(result, raw, key, reading)
                past = (_read(reply.operation, context.lake.get(each), limits) for _, each in reversed(earlier))
                last_good = _last_good(reading, past)
                # They are received a second time, from their earlier replies.
                result.counts[raw.batch_id].received += len(last_good)
                reading.kept |= last_good
            for name, rows in _rows(raw, reply, reading).items():
                pieces[name].append(staging_rows(context.project.staging_table(SOURCE, name), raw.batch_id, rows))
    result.rows = write_rows(context, pieces)
    _resolve_superseded(context, pulls)
    return result


def preview(workspace: Workspace, package: FailedPackage) -> list[str]:
    """Places only, since the records hold guests' names."""
    return [f"Records {', '.join(map(str, package.details['places']))} of the reply, counting from 1."]


def readable_keys(operation: Operation, content: bytes) -> set[Hashable]:
    return set(_read(operation, content, {}).kept)


def _read(operation: Operation, content: bytes, limits: Mapping[str, Mapping[str, int]]) -> _Reading:
    reading = _Reading()
    for place, element in enumerate(records(operation, content), 1):
        try:
            record = READERS[operation](Fields(element))
            _check_lengths(record, limits)
        except UnreadableError as error:
            reading.unreadable[str(error)].append(place)
            reading.unreadable_keys.add(key_of(operation, Fields(element)))
            continue
        earlier = reading.kept.get(record.key)
        reading.duplicates += earlier is not None
        if not (earlier and earlier.at) or (record.at and record.at >= earlier.at):
            reading.kept[record.key] = record
    if reading.unreadable and not reading.kept:
        # A reply of which nothing can be read is not trusted to say what has vanished.
        reading.unreadable_keys.add(None)
    return reading


def _last_good(reading: _Reading, earlier: Iterable[_Reading]) -> dict[Hashable, Record]:
    """The last good versions of a reply's unreadable records. `earlier` is newest first, and read only as needed."""
    found: dict[Hashable, Record] = {}
    # Any record but those in `seen` is sought while `wanted` has None.
    seen, wanted, replies = set(reading.kept), reading.unreadable_keys - reading.kept.keys(), iter(earlier)
    while wanted and (older := next(replies, None)):
        sought = older.kept.keys() - seen if None in wanted else older.kept.keys() & wanted
        found |= {key: record for key, record in older.kept.items() if key in sought}
        seen |= older.kept.keys()
        # What this reply did not hold in any form had vanished by then, or was yet to come.
        hidden = older.unreadable_keys if None in wanted else filter(older.may_hide, wanted)
        wanted = set(hidden) - seen
    return found


def _check_lengths(record: Record, limits: Mapping[str, Mapping[str, int]]) -> None:
    for table, row in record.rows if limits else ():
        for column, most in limits.get(table, {}).items():
            if len(str(row.get(column) or "").encode()) > most:
                raise UnreadableError(f"{table}.{column} is longer than the {most} bytes declared for it")


def _rows(raw: RawBatch, reply: RawReply, reading: _Reading) -> dict[str, list[Row]]:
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
        reason = f"{whose}: {problem}. Any last good version still counts. Correct it at Brink, then pull again."
        details = {"places": places[:_LISTED_RECORDS], "business_date": str(raw.business_date), "pull": raw.number}
        result.set_aside.append(SetAside(raw.batch_id, reason, len(places), [key], details))
    if reading.unreadable and not reading.kept:
        result.errors.append(f"No record of {whose} could be read, so the last good ones are kept.")


def _pulls(context: StageContext) -> _Pulls:
    pulls: _Pulls = {}
    day = context.partition.business_date
    for raw in context.workspace.ledger.checkpoints.raw_batches(SOURCE, context.tenant.id, business_date=day):
        for key in raw.files:
            reply = RawReply.at(key)
            pulls.setdefault((reply.location_id, reply.operation), []).append((raw.number, key))
    return pulls


def _resolve_superseded(context: StageContext, pulls: _Pulls) -> None:
    """Each pull has the whole day, so only the latest one's problems remain to be fixed."""
    packages, scope = context.workspace.ledger.packages, (SOURCE, context.tenant.id, str(context.batch.business_date))
    for package in packages.unresolved():
        if (package.source_type, package.tenant_id, package.details.get("business_date")) == scope:
            reply = RawReply.at(package.files[0])
            if any(number > package.details["pull"] for number, _ in pulls[reply.location_id, reply.operation]):
                packages.resolve(package.id, _SUPERSEDED)
