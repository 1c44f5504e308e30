"""The captured tables, as dbt's sources file declares them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from kds_etl.dbt.project import StagingColumn, StagingTable
from kds_etl.errors import PermanentError
from kds_etl.sources.kds_cdc.marks import CUTOFFS, MARKS

Kind = Literal["text", "integer", "decimal", "float", "boolean", "date", "timestamp", "time"]
EncodingName = Literal["base64", "string", "days", "seconds", "milliseconds", "microseconds", "nanoseconds", "zoned"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("varchar", "text"), "text"),
    **dict.fromkeys(("smallint", "integer", "bigint"), "integer"),
    **dict.fromkeys(("double precision", "real"), "float"),
    "decimal": "decimal",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp",
    "time": "time",
}


@dataclass(frozen=True)
class Encoding:
    """How a value is written. `scale` belongs to a decimal in base64."""

    name: EncodingName
    scale: int | None = None
    # What the value is upstream, if a schema says so. A text column then gets it in readable form.
    kind: Kind | None = None
    is_optional: bool = False


class _Meta(BaseModel):
    """A column's `meta`. Other keys are left for other tools."""

    model_config = ConfigDict(extra="allow")

    # Former upstream names whose values are knowingly given up.
    discard: list[str] = []
    local: bool = False
    # Whether 1970-01-01 stands for no date. Unset, it does in changes from MySQL and MariaDB.
    epoch_is_null: bool | None = None
    encoding: EncodingName | None = None
    scale: int | None = None
    # For a value that is in the name of the database or schema, and not in the row.
    taken_from: Literal["database", "schema"] | None = None
    pattern: str = "(.*)"


META_KEYS = frozenset({"key", "upstream", *_Meta.model_fields})


@dataclass(frozen=True)
class CapturedColumn:
    name: str
    data_type: str
    kind: Kind
    is_key: bool
    meta: _Meta
    upstream_names: list[str]

    @property
    def upstream(self) -> str:
        return self.upstream_names[0]

    @property
    def precision_and_scale(self) -> tuple[int, int]:
        precision, _, scale = self.data_type.partition("(")[2].removesuffix(")").partition(",")
        return int(precision), int(scale or 0)


@dataclass(frozen=True)
class CapturedTable:
    staging: StagingTable

    @property
    def name(self) -> str:
        return self.staging.name

    @property
    def upstream_names(self) -> list[str]:
        return _names(self.staging.meta.get("upstream"), self.name, f"The captured table {self.name}")

    @property
    def upstream(self) -> str:
        return self.upstream_names[0]

    @property
    def discarded_names(self) -> list[str]:
        return [str(name) for name in self.staging.meta.get("discard", ())]

    @cached_property
    def columns(self) -> list[CapturedColumn]:
        if not self.staging.key:
            raise PermanentError(f"The captured table {self.name} needs a `key` in its meta, such as [id].")
        return [self._column(column) for column in self.staging.declared]

    @property
    def keys(self) -> list[CapturedColumn]:
        return [column for column in self.columns if column.is_key]

    @property
    def repeated_key_reason(self) -> str:
        return (
            f"A snapshot of {self.upstream} has several rows with the same {', '.join(self.staging.key)}, so that is "
            "not its key. Declare its whole primary key. If it has none, add one upstream, or leave the table out "
            "with the connector's table.exclude.list."
        )

    def _column(self, column: StagingColumn) -> CapturedColumn:
        where, kind = f"The column {self.name}.{column.name}", _KINDS.get(column.data_type.partition("(")[0])
        if not kind or column.data_type == "decimal":
            choices = ", ".join(_KINDS).replace("decimal", "decimal(p,s)")
            raise PermanentError(f"{where} is declared as {column.data_type}. Use one of: {choices}.")
        try:
            meta = _Meta.model_validate(column.meta)
        except ValidationError as error:
            fault = error.errors()[0]
            raise PermanentError(f"{where} has a wrong `{fault['loc'][0]}`: {fault['msg']}.") from None
        names = _names(column.meta.get("upstream"), column.name, where)
        return CapturedColumn(column.name, column.data_type, kind, column.name in self.staging.key, meta, names)


def captured_tables(staging: list[StagingTable]) -> list[CapturedTable]:
    """An edited sources file may still declare `marks`, with no key, as release 0.1.0 did. Nothing fills it."""
    own = (table for table in staging if table.name not in (MARKS, CUTOFFS))
    return [CapturedTable(table) for table in own if table.key or table.name != "marks"]


def tables_by_upstream_name(tables: list[CapturedTable]) -> dict[str, CapturedTable]:
    """The names are in lower case."""
    found: dict[str, CapturedTable] = {}
    for table in tables:
        for name in table.upstream_names:
            if (other := found.setdefault(name.lower(), table)) is not table:
                raise PermanentError(
                    f"The captured tables {other.name} and {table.name} both claim the upstream table {name}. "
                    "A change can go to only one, so take it out of one's `upstream`."
                )
    return found


def _names(upstream: object, own_name: str, where: str) -> list[str]:
    """Today's name first, then former ones."""
    if upstream is None:
        return [own_name]
    names = upstream if isinstance(upstream, list) else [upstream]
    if not names or not all(isinstance(name, str) and name for name in names):
        raise PermanentError(
            f"{where} has a wrong `upstream`: {upstream!r}. Give a name, or a list of names with today's first, "
            "such as [new, old]. Quote a name that YAML would take for a number or a boolean."
        )
    return names
