"""AWS DMS's JSON records. Intake turns the rows of its CSV and Parquet files into these too."""

from dataclasses import replace
from functools import partial

from kds_etl.sources.kds_cdc.formats import positions
from kds_etl.sources.kds_cdc.formats.reader import Reader, column_field, field
from kds_etl.sources.kds_cdc.settings import CdcSettings

# The record type of a row from a CSV file with no header, whose columns are known only by their order.
POSITIONAL = "positional-data"

_POSTGRES_POSITION = r"(?i)([0-9a-f]{1,8})/([0-9a-f]{1,8})\.(\d{1,9})\.([0-9a-f]{1,8})/([0-9a-f]{1,8})"
_metadata = partial(field, "metadata")


def readers(settings: CdcSettings) -> tuple[Reader, Reader]:
    location, before = settings.location_column, settings.dms.before_image
    named = Reader(
        name="dms",
        is_recognised=f"{_metadata('record-type')} in ('data', 'control')",
        op=f"""case {_metadata("operation")}
            when 'insert' then 'c' when 'update' then 'u' when 'delete' then 'd' when 'load' then 'r'
            when 'truncate-table' then 't'
            else if({_metadata("record-type")} = 'control', 'ignore', 'unknown') end""",
        database="null",
        schema=_metadata("schema-name"),
        table=_metadata("table-name"),
        locations=(
            column_field("data", location),
            f"coalesce({column_field(before, location)}, {column_field('data', f'BI_{location}')})",
        ),
        image=field("data"),
        old_image=field(before),
        log_fields=positions.LogFields(other_position=_position(settings.dms.sequence_column)),
        committed_at=_time(_metadata("commit-timestamp")),
        seen_at=_time(_metadata("timestamp")),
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
    place = settings.dms.csv_location_position
    return named, replace(
        named,
        name="dms_positional",
        is_recognised=f"{_metadata('record-type')} = '{POSITIONAL}'",
        locations=(field("data", str(place)) if place else "null", "null"),
        is_positional=True,
    )


def _position(sequence_column: str) -> str:
    sequence, stream = field("data", sequence_column), _metadata("stream-position")
    high, low, counter = (f"regexp_extract({stream}, '{_POSTGRES_POSITION}', {n})" for n in (1, 2, 3))
    lsn = f"upper(lpad({high}, 8, '0') || lpad({low}, 8, '0')) || lpad({counter}, 9, '0')"
    record = positions.digits(f"coalesce(try_cast({_metadata('transaction-record-id')} as ubigint), 0)", 16)
    return rf"""case
        when regexp_full_match({sequence}, '\d{{1,40}}') then 'Q' || lpad({sequence}, 40, '0')
        when regexp_full_match({stream}, '{_POSTGRES_POSITION}') then 'D' || {lsn} || {record}
    end"""


def _time(text: str) -> str:
    moment = f"timezone('UTC', try_cast({text} as timestamptz))"
    return f"case when year({moment}) between 1970 and 9999 then {moment} end"
