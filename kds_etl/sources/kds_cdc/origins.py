"""Where a change comes from, which the log stores as `database|schema|table|connector`."""

from typing import NamedTuple

_DEFAULT_SCHEMAS = ("public", "dbo")
_PART_BYTES = 200


class Origin(NamedTuple):
    """A part that the message does not name is empty."""

    database: str
    schema: str
    table: str
    connector: str

    @classmethod
    def parse(cls, text: str) -> "Origin":
        """Rows that release 0.1.0 stored, and whose raw is lost, name only a database."""
        return cls(*[*text.split("|"), "", "", ""][:4])

    @property
    def text(self) -> str:
        return "|".join(self)

    @property
    def is_default_schema(self) -> bool:
        return self.schema in _DEFAULT_SCHEMAS

    @property
    def place(self) -> str:
        return ".".join(filter(None, (self.database, self.schema)))

    def is_elsewhere_than(self, other: "Origin") -> bool:
        """Whether the two are known to be in different databases or schemas."""
        pairs = ((self.database, other.database), (self.schema, other.schema))
        return any(ours and theirs and ours != theirs for ours, theirs in pairs)

    def spellings(self) -> list[str]:
        """The unwrapped form often names neither the connector nor a default schema."""
        schemas = {self.schema, ""} if self.is_default_schema else {self.schema}
        if not self.schema:
            schemas.update(_DEFAULT_SCHEMAS)
        return sorted(self._replace(schema=s, connector=c).text for s in schemas for c in {self.connector, ""})

    def __str__(self) -> str:
        table = ".".join(filter(None, (self.place, self.table)))
        return f"{table} (connector {self.connector})" if self.connector else table


def origin_sql(database: str, schema: str, table: str, connector: str) -> str:
    """For DuckDB. Parts are only compared, so a digest can stand in for one that could not be stored or split."""

    def part(name: str) -> str:
        is_odd = f"strlen({name}) > {_PART_BYTES} or contains({name}, '|') or contains({name}, chr(0))"
        return f"case when {is_odd} then md5({name}) else {name} end"

    return f"concat({part(database)}, '|', {part(schema)}, '|', {part(f'lower({table})')}, '|', {part(connector)})"


def place_sql(origin: str) -> str:
    """Its database and schema, in SQL for every warehouse."""
    return f"split_part({origin}, '|', 1) || '|' || split_part({origin}, '|', 2)"
