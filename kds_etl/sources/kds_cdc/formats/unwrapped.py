"""Debezium after ExtractNewRecordState: the bare row, with the fields named in `add.fields` beside its columns."""

from kds_etl.sources.kds_cdc.formats import positions
from kds_etl.sources.kds_cdc.formats.reader import Reader, column_field, field
from kds_etl.sources.kds_cdc.settings import CdcSettings

ADD_FIELDS = (
    "add.fields=op,name,db,schema,table,version,snapshot,source.ts_ms,ts_ms and the position "
    "(lsn,sequence,txId; file,pos,row,ts_ns,server_id; or commit_lsn,change_lsn,event_serial_no)"
)


def reader(settings: CdcSettings) -> Reader:
    op, deleted = field("__op"), field("__deleted")
    return Reader(
        name="unwrapped",
        is_recognised=f"coalesce({op}, {deleted}, {_added('table')}) is not null",
        op=f"case when {deleted} = 'true' then 'd' when {op} = 'm' then 'ignore' else coalesce({op}, 'u') end",
        database=_added("db"),
        schema=_added("schema"),
        table=_added("table"),
        locations=(column_field(settings.location_column), "null"),
        image=field(),
        old_image="null",
        log_fields=positions.debezium_fields(_added, lambda name: field(f"__{name}")),
        snapshot_flag=_added("snapshot"),
        connector=_added("name"),
        connector_type=_added("connector"),
        committed_at=positions.epoch_millis(field("__source_ts_ms")),
        seen_at=positions.epoch_millis(field("__ts_ms")),
        position_advice=f"Set the unwrap transform's {ADD_FIELDS}",
        takes_carrier_order=True,
        own_keys=("__",),
    )


def _added(name: str) -> str:
    """`add.fields` takes both `lsn` and `source.lsn`."""
    return f"coalesce({field(f'__{name}')}, {field(f'__source_{name}')})"
