"""AWS DMS's JSON records. Intake turns the rows of its CSV and Parquet files into these too."""

from dataclasses import replace

from kds_etl.sources.kds_cdc.formats import positions
from kds_etl.sources.kds_cdc.formats.reader import Reader, texts
from kds_etl.sources.kds_cdc.settings import CdcSettings
from kds_etl.warehouse.sql import literal, quote

# The record type of a row from a CSV file with no header, whose columns are known only by their order.
POSITIONAL = "positional-data"

_OP = """case m.metadata.operation
    when 'truncate-table' then 't' when 'load' then 'r' when 'insert' then 'c' when 'update' then 'u'
    when 'delete' then 'd'
    else if(m.metadata."record-type" = 'control', 'ignore', coalesce(m.metadata.operation, '')) end"""
_POSTGRES_POSITION = r"(?i)([0-9a-f]{1,8})/([0-9a-f]{1,8})\.(\d{1,9})\.([0-9a-f]{1,8})/([0-9a-f]{1,8})"


def readers(settings: CdcSettings) -> tuple[Reader, Reader]:
    location, before = settings.location_column, settings.dms.before_image
    named = Reader(
        name="dms",
        routing_fields={"metadata": texts("record-type", "operation", "schema-name", "table-name")},
        is_recognised="""m.metadata."record-type" in ('data', 'control')""",
        op=_OP,
        database="null",
        schema='m.metadata."schema-name"',
        table='m.metadata."table-name"',
        location_fields={"data": texts(location, f"BI_{location}"), before: texts(location)},
        locations=(
            f"m.data.{quote(location)}",
            f"coalesce(m.{quote(before)}.{quote(location)}, m.data.{quote(f'BI_{location}')})",
        ),
        fields={
            "data": "JSON",
            before: "JSON",
            "metadata": texts("timestamp", "commit-timestamp", "stream-position", "transaction-record-id"),
        },
        image="m.data",
        old_image=f"m.{quote(before)}",
        position=_position(settings.dms.sequence_column),
        committed_at=_time('m.metadata."commit-timestamp"'),
        seen_at=_time("m.metadata.timestamp"),
        position_advice=(
            "Turn on the DMS endpoint's IncludeTransactionDetails for PostgreSQL, or add a column from "
            f"$AR_H_CHANGE_SEQ named {settings.dms.sequence_column}"
        ),
        takes_carrier_order=True,
        own_keys=("BI_", settings.dms.sequence_column),
        old_prefix="BI_",
        absent_is_null=True,
        decimals="string",
        marks_every_time_utc=True,
    )
    place = str(settings.dms.csv_location_position or "unknown")
    return named, replace(
        named,
        name="dms_positional",
        is_recognised=f"""m.metadata."record-type" = '{POSITIONAL}'""",
        location_fields={"data": texts(place)},
        locations=(f"m.data.{quote(place)}", "null"),
        is_positional=True,
    )


def _position(sequence_column: str) -> str:
    sequence = f"json_extract_string(m.data, {_pointer(sequence_column)})"
    stream = 'm.metadata."stream-position"'
    parts = [f"regexp_extract({stream}, '{_POSTGRES_POSITION}', {n})" for n in (1, 2, 3)]
    record = positions.digits("""coalesce(try_cast(m.metadata."transaction-record-id" as ubigint), 0)""", 16)
    lsn = f"upper(lpad({parts[0]}, 8, '0') || lpad({parts[1]}, 8, '0')) || lpad({parts[2]}, 9, '0')"
    return rf"""case
        when regexp_full_match({sequence}, '\d{{1,40}}') then 'Q' || lpad({sequence}, 40, '0')
        when regexp_full_match({stream}, '{_POSTGRES_POSITION}') then 'D' || {lsn} || {record}
    end"""


def _pointer(key: str) -> str:
    return literal("/" + key.replace("~", "~0").replace("/", "~1"))


def _time(text: str) -> str:
    return f"timezone('UTC', try_cast({text} as timestamptz))"
