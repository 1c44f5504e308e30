"""The peer's load: dlt's merge, fed with Arrow tables, which is its fastest way. Run in a folder with a `queue`."""

from pathlib import Path

import dlt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

TEXT, NUMBER, TIME = pa.string(), pa.int64(), pa.timestamp("us")
KEY = {"location_id": TEXT, "id": NUMBER}
TABLES = {
    "stations": {"name": TEXT, "kind": TEXT, "target_seconds": NUMBER},
    "tickets": {"order_id": TEXT, "send_number": NUMBER, "station_id": NUMBER, "channel": TEXT, "recall_count": NUMBER}
    | dict.fromkeys(("fired_at", "started_at", "bumped_at", "voided_at"), TIME),
    "ticket_items": {"ticket_id": NUMBER, "quantity": NUMBER, "done_at": TIME, "voided_at": TIME}
    | dict.fromkeys(("menu_item_id", "name", "unit_price", "note"), TEXT),
}
MESSAGE = pa.schema(
    {
        "op": TEXT,
        "before": pa.struct(KEY),
        "after": pa.struct(KEY | {name: kind for columns in TABLES.values() for name, kind in columns.items()}),
        "source": pa.struct({"table": TEXT, "lsn": NUMBER, "ts_ms": NUMBER}),
    }
)


@dlt.resource(selected=False)
def messages():
    options = pyarrow.json.ParseOptions(explicit_schema=MESSAGE, unexpected_field_behavior="ignore")
    for path in sorted(Path("queue").iterdir()):
        yield pyarrow.json.read_json(path, parse_options=options).flatten()


def changes_to(table):
    def select(batch):
        own = batch.filter(pc.equal(batch["source.table"], table))
        columns = {name: pc.coalesce(own[f"after.{name}"], own[f"before.{name}"]) for name in KEY}
        columns |= {name: own[f"after.{name}"] for name in TABLES[table]}
        log = {"lsn": own["source.lsn"], "ts_ms": own["source.ts_ms"], "deleted": pc.equal(own["op"], "d")}
        yield pa.table(columns | log)

    return select


hints = {"lsn": {"dedup_sort": "desc"}, "deleted": {"hard_delete": True}}
resources = [
    dlt.transformer(
        changes_to(t), data_from=messages, name=t, write_disposition="merge", primary_key=[*KEY], columns=hints
    )
    for t in TABLES
]
resources.append(dlt.transformer(changes_to("tickets"), data_from=messages, name="ticket_changes"))
pipeline = dlt.pipeline(
    "peer", pipelines_dir="dlt", destination=dlt.destinations.duckdb("peer.duckdb"), dataset_name="kds"
)
pipeline.run(resources, loader_file_format="parquet")
