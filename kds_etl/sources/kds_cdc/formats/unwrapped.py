"""Debezium after ExtractNewRecordState: the bare row, with the fields named in `add.fields` beside its columns."""

from kds_etl.sources.kds_cdc.formats import positions
from kds_etl.sources.kds_cdc.formats.reader import Reader, texts
from kds_etl.sources.kds_cdc.settings import CdcSettings
from kds_etl.warehouse.sql import quote

ADD_FIELDS = "add.fields=op,db,schema,table,source.ts_ms and the position (lsn; file,pos,row; or commit_lsn,change_lsn)"


def reader(settings: CdcSettings) -> Reader:
    op = "case when m.__deleted = 'true' then 'd' else coalesce(m.__op, 'u') end"
    return Reader(
        name="unwrapped",
        routing_fields=texts("__op", "__deleted", *_spellings("db", "schema", "table", "snapshot")),
        is_recognised=f"coalesce(m.__op, m.__deleted, {_field('table')}) is not null",
        op=positions.operation(op, _field("snapshot")),
        database=_field("db"),
        schema=_field("schema"),
        table=_field("table"),
        location_fields=texts(settings.location_column),
        locations=(f"m.{quote(settings.location_column)}", "null"),
        fields=texts("__ts_ms", "__source_ts_ms", *_spellings(*positions.FIELDS)),
        image="coalesce(case when has_schema then json_extract(text, '/payload') end, text)",
        old_image="null",
        position=positions.log_position(_field),
        committed_at=positions.epoch_millis("m.__source_ts_ms"),
        seen_at=positions.epoch_millis("m.__ts_ms"),
        position_advice=f"Set the unwrap transform's {ADD_FIELDS}",
        takes_carrier_order=True,
        own_keys=("__",),
    )


def _spellings(*names: str) -> list[str]:
    """`add.fields` takes both `lsn` and `source.lsn`."""
    return [prefix + name for name in names for prefix in ("__", "__source_")]


def _field(name: str) -> str:
    return f"coalesce({', '.join(f'm.{spelling}' for spelling in _spellings(name))})"
