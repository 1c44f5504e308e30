"""Turns a stage's batches into Dagster's materializations."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC
from typing import Any

import dagster as dg

from kds_etl.identity import Stage
from kds_etl.ledger.records import Batch
from kds_etl.pipeline.adapter import StageResult
from kds_etl.pipeline.recovery.state import SourceState

Outcome = Sequence[tuple[Batch, StageResult]]


def materialization(
    stage: Stage, key: dg.AssetKey, outcome: Outcome, state: SourceState, seconds: float
) -> dg.MaterializeResult[Any]:
    rows: Counter[str] = Counter()
    for _, result in outcome:
        rows.update(result.rows)
    metadata: dict[str, Any] = {"seconds": round(seconds, 3), "batch_ids": ", ".join(b.batch_id for b, _ in outcome)}
    if stage == Stage.LOAD_TO_STAGING:
        metadata["rows_written"] = rows[key.path[-1].partition("__")[2]]
    elif stage == Stage.STAGING_TO_CURATED:
        targets = [t for _, result in outcome for t in result.details.get("targets", ()) if t["name"] == key.path[-1]]
        metadata |= {name: sum(target[name] for target in targets) for name in ("rows_written", "rows_deleted")}
        metadata["executor"] = targets
    elif stage == Stage.EXTRACT_RAW:
        metadata["files_written"] = sum(len(result.raw_files) for _, result in outcome)
        if (raw_rows := sum(result.raw_rows for _, result in outcome)) or not metadata["files_written"]:
            metadata["rows_written"] = raw_rows
    else:
        metadata["rows_written"] = rows.total()
        metadata |= {"rows_by_table": dict(rows)} if rows else {}
    if facts := state.table_facts.get(".".join(key.path)):
        changed_at = dg.MetadataValue.timestamp(facts.changed_at.replace(tzinfo=UTC))
        metadata |= {"tenant": state.tenant_id, "dagster/row_count": facts.rows, "data_changed_at": changed_at}
    if warnings := [warning for _, result in outcome for warning in result.warnings]:
        metadata["warnings"] = "\n".join(dict.fromkeys(warnings))
    return dg.MaterializeResult(asset_key=key, metadata=metadata)
