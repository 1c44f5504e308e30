"""Debezium's envelope, from PostgreSQL, MySQL, MariaDB or SQL Server."""

from functools import partial

from kds_etl.sources.kds_cdc.formats import positions
from kds_etl.sources.kds_cdc.formats.reader import Reader, column_field, field
from kds_etl.sources.kds_cdc.settings import CdcSettings


def reader(settings: CdcSettings) -> Reader:
    op, source = field("op"), partial(field, "source")
    return Reader(
        name="debezium",
        is_recognised=f"{op} is not null and (coalesce({source('table')}, {source('db')}) is not null or {op} = 'm')",
        op=f"if({op} = 'm', 'ignore', {op})",
        database=source("db"),
        schema=source("schema"),
        table=source("table"),
        locations=(column_field("after", settings.location_column), column_field("before", settings.location_column)),
        image=f"if({op} = 'd', {field('before')}, {field('after')})",
        old_image=field("before"),
        log_fields=positions.debezium_fields(source, field),
        snapshot_flag=source("snapshot"),
        connector=source("name"),
        connector_type=source("connector"),
        committed_at=positions.epoch_millis(source("ts_ms")),
        seen_at=positions.epoch_millis(field("ts_ms")),
        position_advice=(
            "Debezium sends source.lsn, source.file and pos, or source.commit_lsn. "
            "Remove the `transforms` setting that drops them"
        ),
        # The changes around it have positions, and its place in a file says nothing about those.
        takes_carrier_order=False,
    )
