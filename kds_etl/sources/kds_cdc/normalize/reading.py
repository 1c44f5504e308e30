"""What both paths through normalize_load take from the tenant's declarations and settings."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from kds_etl.pipeline.adapter import StageContext
from kds_etl.pipeline.normalized import text_limits
from kds_etl.sources.kds_cdc.declarations import CapturedTable, captured_tables, tables_by_upstream_name
from kds_etl.sources.kds_cdc.formats import connect_schema, readers, stored_readers
from kds_etl.sources.kds_cdc.formats.reader import Reader
from kds_etl.sources.kds_cdc.normalize import envelopes
from kds_etl.sources.kds_cdc.normalize.declared_names import DeclaredNames
from kds_etl.sources.kds_cdc.normalize.raw_files import RawFile, raw_messages_sql
from kds_etl.sources.kds_cdc.normalize.rows import RowReader
from kds_etl.sources.kds_cdc.settings import is_ignored, shared_settings, tenant_settings

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Fields = dict[str, dict[str, Any]]


class Reading:
    def __init__(self, context: StageContext) -> None:
        self.context, self.names = context, DeclaredNames(context)
        self._settings, self._rule = shared_settings(context.workspace.settings), tenant_settings(context.tenant)
        self.readers, self.stored_readers = readers(self._settings), stored_readers(self._settings)
        self.declared = captured_tables(context.staging_tables)
        # By upstream name, in lower case.
        self.captured = {n: t for n, t in tables_by_upstream_name(self.declared).items() if not self.is_ignored(n)}

    def is_ignored(self, upstream: str) -> bool:
        discarded = (name.lower() for table in self.declared for name in table.discarded_names)
        ignored = self._settings.ignore_tables + self._rule.ignore_tables
        return upstream.lower() in discarded or is_ignored(upstream, ignored)

    def changes_sql(self, messages: str, reader: Reader, where: str = "true", *, careful: bool = False) -> str:
        return envelopes.changes_sql(messages, reader, self.declared, self._rule, where, careful=careful)

    def row_reader(
        self, table: CapturedTable, reader: Reader, fields: Fields, shapes: Mapping[int, list[str]]
    ) -> RowReader:
        encodings = {name: connect_schema.encoding_of(field) for name, field in fields.items()}
        limits = text_limits(self.context, table.staging)
        return RowReader(table, reader, self._settings, self.context.tenant, encodings, shapes, limits)

    def schema_fields(self, db: "DuckDBPyConnection", files: Sequence[RawFile], reader: Reader, arrival: int) -> Fields:
        """The schema of each column of one message, if it has a schema."""
        if not reader.has_schema:
            return {}
        file = next(file for file in files if arrival - file.first_arrival in file.rows)
        one = file.part(range(row := arrival - file.first_arrival, row + 1))
        [(schema,)] = db.execute(
            f"select json_extract(decode(body), '/schema') from {raw_messages_sql([one])}"
        ).fetchall()
        return connect_schema.row_fields(json.loads(schema or "null", parse_int=str))


def has_no_key(fields: Fields) -> bool:
    """The columns of a primary key are never optional."""
    return bool(fields) and all(field.get("optional") is True for field in fields.values())
