"""What Dagster shows of a stage's finished batches, and of its failure."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC
from typing import Any

import dagster as dg

from kds_etl.identity import Stage
from kds_etl.ledger.records import Batch, Partition
from kds_etl.pipeline.recovery.state import SourceState

_BATCHES_SHOWN = 10


def metadata(stage: Stage, key: dg.AssetKey, batches: Sequence[Batch], state: SourceState) -> dict[str, Any]:
    rows: Counter[str] = Counter()
    for batch in batches:
        rows.update(batch.details.get("rows", {}))
    seconds = sum(((batch.finished_at or batch.started_at) - batch.started_at).total_seconds() for batch in batches)
    found: dict[str, Any] = {"seconds": round(float(seconds), 3), "batches": len(batches)}
    found["batch_ids"] = ", ".join(batch.batch_id for batch in batches[-_BATCHES_SHOWN:])
    if stage == Stage.LOAD_TO_STAGING:
        found["rows_written"] = rows[key.path[-1].partition("__")[2]]
    elif stage == Stage.STAGING_TO_CURATED:
        targets = [t for batch in batches for t in batch.details.get("targets", ()) if t["name"] == key.path[-1]]
        found |= {name: sum(target[name] for target in targets) for name in ("rows_written", "rows_deleted")}
        found["executor"] = targets[-_BATCHES_SHOWN:]
    elif stage == Stage.EXTRACT_RAW:
        found["files_written"] = sum(batch.details.get("files", 0) for batch in batches)
        received = sum(batch.counts["received"] for batch in batches)
        # Dropped files are not counted until they are read.
        if received or not found["files_written"]:
            found["rows_written"] = received
    else:
        found["rows_written"] = rows.total()
        found |= {"rows_by_table": dict(rows)} if rows else {}
    if facts := state.table_facts.get(".".join(key.path)):
        changed_at = dg.MetadataValue.timestamp(facts.changed_at.replace(tzinfo=UTC))
        found |= {"tenant": state.tenant_id, "dagster/row_count": facts.rows, "data_changed_at": changed_at}
    if warnings := [warning for batch in batches for warning in batch.details.get("warnings", ())]:
        found["warnings"] = "\n".join(list(dict.fromkeys(warnings))[-_BATCHES_SHOWN:])
    return found


def failure(cause: str, partition: Partition, **more: Any) -> dg.Failure:
    """An expected error names its cause and its cure, which the traceback of its origin would only bury."""
    command = f"kds-etl run {partition.source_type} --tenant {partition.tenant_id} --date {partition.business_date}"
    then = f"No input is lost. Once the cause is mended, press Re-execute or run `{command}`."
    return dg.Failure(f"{cause}\n{then}", metadata=more)
