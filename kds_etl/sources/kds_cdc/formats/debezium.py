"""Debezium's envelope, from PostgreSQL, MySQL or SQL Server."""

from kds_etl.sources.kds_cdc.formats import positions
from kds_etl.sources.kds_cdc.formats.reader import Reader, texts
from kds_etl.sources.kds_cdc.settings import CdcSettings
from kds_etl.warehouse.sql import quote


def reader(settings: CdcSettings) -> Reader:
    location = quote(settings.location_column)
    return Reader(
        name="debezium",
        routing_fields=texts("op") | {"source": texts("db", "schema", "table", "snapshot")},
        is_recognised="m.op is not null and (coalesce(m.source.table, m.source.db) is not null or m.op = 'm')",
        op=positions.operation("m.op", "m.source.snapshot"),
        database="m.source.db",
        schema="m.source.schema",
        table="m.source.table",
        location_fields={"after": texts(settings.location_column), "before": texts(settings.location_column)},
        locations=(f"m.after.{location}", f"m.before.{location}"),
        fields=texts("ts_ms") | {"before": "JSON", "after": "JSON", "source": texts("ts_ms", *positions.FIELDS)},
        image="if(m.op = 'd', m.before, m.after)",
        old_image="m.before",
        position=positions.log_position(lambda name: f"m.source.{quote(name)}"),
        committed_at=positions.epoch_millis("m.source.ts_ms"),
        seen_at=positions.epoch_millis("m.ts_ms"),
        position_advice=(
            "Debezium sends source.lsn, source.file and pos, or source.commit_lsn. "
            "Remove the `transforms` setting that drops them"
        ),
        # The changes around it have positions, and its place in a file says nothing about those.
        takes_carrier_order=False,
    )
