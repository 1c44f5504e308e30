"""Contracts: the YAML that says what a kind of file holds."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NaiveDatetime,
    StringConstraints,
    ValidationError,
    model_validator,
)

from kds_etl.errors import UsageError
from kds_etl.sources.file_drop.validation.issues import Severity
from kds_etl.sources.file_drop.validation.shapes import SHAPES

SHIPPED = Path(__file__).parents[1] / "contracts"

Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,47}$")]
AnyNames = Annotated[list[Name], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Names = Annotated[AnyNames, Field(min_length=1)]
ColumnType = Literal[
    "text", "id", "integer", "decimal", "boolean", "date", "time", "timestamp", "duration", "time_zone"
]
Bound = Decimal | date | NaiveDatetime | time
# Seconds may be a plain number, and a name a code.
_ALSO_FITS = {"duration": ("integer",), "text": ("id",)}


@lru_cache(maxsize=4096)
def header_key(header: str) -> str:
    """What is left of a column name without its case, spacing and punctuation."""
    return re.sub(r"[\s_.:\ufeff\u200b-]", "", unicodedata.normalize("NFKC", header).casefold())


class Declaration(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Column(Declaration):
    header: str = ""
    # A DuckDB expression over the row's other columns, for a column that the file does not have.
    sql: str | None = None
    aliases: list[str] = []
    type: ColumnType = "text"
    scale: int = Field(default=2, ge=0, le=9)
    round: bool = False
    required: bool | Literal["header"] = False
    severity: Severity = "error"

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if bool(self.header) == bool(self.sql):
            raise ValueError("give either a header or sql")
        return self


class BaseRule(Declaration):
    columns: Names = Field(alias="column")
    severity: Severity = "error"
    message: str | None = None
    remediation: str | None = None

    model_config = ConfigDict(populate_by_name=True)


class CellRule(BaseRule):
    @model_validator(mode="after")
    def _has_one_column(self) -> Self:
        if len(self.columns) > 1:
            raise ValueError("this rule takes one column")
        return self


class Required(CellRule):
    rule: Literal["required"]
    unless: str | None = None


class Unique(BaseRule):
    rule: Literal["unique"]


class Range(CellRule):
    rule: Literal["range"]
    min: Bound | None = None
    max: Bound | None = None

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a range needs min or max")
        return self


class Pattern(CellRule):
    rule: Literal["pattern"]
    pattern: str


class Allowed(CellRule):
    rule: Literal["allowed"]
    values: list[str] = Field(min_length=1)


class Reference(BaseRule):
    rule: Literal["reference"]
    table: Name
    to: Names


class Condition(CellRule):
    rule: Literal["condition"]
    sql: str


Rule = Annotated[Required | Unique | Range | Pattern | Allowed | Reference | Condition, Field(discriminator="rule")]


class Load(Declaration):
    """The columns that place a row in time and space, and tell it from the rows of another export."""

    key: AnyNames
    order: Name | None = None
    time: AnyNames
    time_zone: Name | None = None
    location: Name | None = None
    money: Name | None = None
    # For a summary, which says too little of itself: the rest of its download places it, or else it is ignored.
    in_download: bool = False


class Contract(Declaration):
    name: Name
    title: str
    shape: Literal["orders", "tickets", "shifts", "totals"] | None = None
    columns: dict[Name, Column] = Field(min_length=1)
    rules: list[Rule] = []
    load: Load | None = None

    @cached_property
    def read_columns(self) -> dict[str, Column]:
        """Those that are not worked out from others."""
        return {name: column for name, column in self.columns.items() if column.header}

    @cached_property
    def names_by_header(self) -> dict[str, str]:
        return {header_key(h): name for name, own in self.read_columns.items() for h in (own.header, *own.aliases)}

    @cached_property
    def required(self) -> list[str]:
        return [name for name, column in self.read_columns.items() if column.required]

    @property
    def table(self) -> str:
        """The staging table of its rows."""
        return f"shaped_{self.shape}" if self.shape else self.name

    @property
    def export(self) -> str:
        """Its name in staging, which begins with its table's."""
        return f"{self.table}/{self.name}" if self.shape else self.name

    def label(self, name: str) -> str:
        return self.columns[name].header or name

    @model_validator(mode="before")
    @classmethod
    def _takes_defaults_from_its_shape(cls, fields: dict[str, Any]) -> dict[str, Any]:
        shape, columns, load = SHAPES.get(str(fields.get("shape"))), fields.get("columns"), fields.get("load", {})
        if not (shape and isinstance(columns, dict) and isinstance(load, dict)):
            return fields
        declared = {name: {"header": column} if isinstance(column, str) else column for name, column in columns.items()}
        typed = {n: shape.columns.get(n, {}) | c if isinstance(c, dict) else c for n, c in declared.items()}
        rules = fields.get("rules", [])
        rules = shape.rules(list(columns)) + rules if isinstance(rules, list) else rules
        return fields | {"columns": typed, "rules": rules, "load": shape.load(list(columns)) | load}

    @property
    def references(self) -> list[Reference]:
        return [rule for rule in self.rules if isinstance(rule, Reference)]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.required:
            raise ValueError("at least one column must be required, since a file is recognised by those")
        for name, column in self.read_columns.items():
            for header in (column.header, *column.aliases):
                if self.names_by_header[header_key(header)] != name:
                    raise ValueError(f"two columns have the header {header!r}")
        if unknown := sorted(set(self._columns_used()) - set(self.columns)):
            raise ValueError(f"there is no column {unknown[0]!r}; the columns are {', '.join(self.columns)}")
        if self.shape:
            self._check_shape(self.shape)
        if load := self.load:
            times = [self.columns[name] for name in load.time]
            allowed = [["timestamp"], ["date"], ["date", "time"], *([[]] if load.in_download else [])]
            if [column.type for column in times] not in allowed:
                raise ValueError("load.time must be a timestamp column, a date column, or a date and a time column")
            if not all(column.required is True and column.severity == "error" for column in times):
                raise ValueError("the columns of load.time must be required, with the severity error")
            for role, wanted in ((load.time_zone, "time_zone"), (load.money, "decimal"), (load.location, "id")):
                if role and self.columns[role].type != wanted:
                    raise ValueError(f"load needs {role!r} to have the type {wanted}")
        return self

    def _check_shape(self, name: str) -> None:
        shape, load = SHAPES[name], self.load
        if shape.money and shape.money not in self.columns:
            raise ValueError(f"the shape {name} needs the column {shape.money}")
        has_time = shape.timestamp in self.columns or self.columns.keys() >= {"date", "time"}
        if not has_time and (shape.needs_time_of_day or not (load and (load.time or load.in_download))):
            ways = [shape.timestamp, "date and time" if shape.needs_time_of_day else "date"]
            raise ValueError(f"the shape {name} needs {', or else '.join(filter(None, ways))}")
        expressions = [column.sql for column in self.columns.values()] + [str(rule) for rule in self.rules]
        used = {*self._columns_used(), *re.findall(r"\w+", str(expressions))}
        for own, column in self.columns.items():
            if own in shape.columns:
                wanted = shape.columns[own].get("type", "text")
                if column.type not in (wanted, *_ALSO_FITS.get(wanted, ())):
                    raise ValueError(f"{own} must have the type {wanted}")
            elif not column.required and own not in used:
                raise ValueError(f"{own} would not be loaded: the shape {name} has {', '.join(shape.columns)}")

    def _columns_used(self) -> Iterator[str]:
        for rule in self.rules:
            yield from rule.columns
        if load := self.load:
            yield from filter(None, [*load.key, *load.time, load.order, load.time_zone, load.location, load.money])


class IgnoredReports(Declaration):
    """Files that are expected and of no use, each known by some of its column names or, failing that, by its name."""

    name: Name
    title: str
    ignore: list[Annotated[list[str], Field(min_length=1)]]
    # Patterns for those that are empty, or whose columns no contract resembles.
    names: list[str] = []

    @cached_property
    def headers(self) -> list[set[str]]:
        return [set(map(header_key, names)) for names in self.ignore]

    def has_name(self, path: str) -> bool:
        return any(fnmatchcase(path.rpartition("/")[2].lower(), pattern.lower()) for pattern in self.names)


@dataclass(frozen=True)
class Catalog:
    """Every kind of file that a session knows. A contract comes after those that it refers to."""

    contracts: dict[str, Contract]
    ignored: list[IgnoredReports]
    reference_files: list[Path]


def load_catalog(folder: Path | None = None) -> Catalog:
    """The shipped contracts and those in `folder`, which replace shipped ones of the same name."""
    folders = [SHIPPED, *([folder] if folder else [])]
    paths = {path.stem: path for each in folders for path in sorted(each.glob("[!.]*.y*ml"))}
    declared = [read_contract(path) for path in paths.values()]
    contracts = {each.name: each for each in declared if isinstance(each, Contract)}
    for contract in contracts.values():
        for rule in contract.references:
            target = contracts.get(rule.table)
            if not target or len(rule.to) != len(rule.columns) or not set(rule.to) <= set(target.columns):
                raise UsageError(
                    f"{paths[contract.name]}: {', '.join(rule.columns)} cannot refer to {', '.join(rule.to)} of "
                    f"{rule.table}. Name a contract ({', '.join(contracts)}) and as many of its columns."
                )
    graph = {name: {rule.table for rule in contract.references} - {name} for name, contract in contracts.items()}
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise UsageError(f"These contracts refer to each other in a circle: {' > '.join(error.args[1])}.") from error
    return Catalog(
        contracts={name: contracts[name] for name in order},
        ignored=[each for each in declared if isinstance(each, IgnoredReports)],
        reference_files=sorted(folder.glob("reference/[!.]*.*")) if folder else [],
    )


def read_contract(path: Path) -> Contract | IgnoredReports:
    try:
        # Every scalar stays text until its field types it. YAML would make false of NO, and 8 of 010.
        fields = yaml.load(path.read_bytes(), yaml.BaseLoader)
        if not isinstance(fields, dict):
            raise UsageError(f"{path}: a contract is a mapping with a title and columns.")
        model = IgnoredReports if "ignore" in fields else Contract
        name = Path(path.name.removesuffix(".draft")).stem
        return model.model_validate({"title": name, **fields, "name": name})
    except yaml.YAMLError as error:
        raise UsageError(f"{path} is not valid YAML: {error}") from error
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc'])) or 'contract'}: {e['msg']}" for e in error.errors())
        raise UsageError(f"{path}: {'; '.join(faults)}") from error
