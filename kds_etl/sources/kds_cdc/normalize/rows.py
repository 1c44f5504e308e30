"""SQL from `changes` to one table's typed rows, each with the reason why it cannot load, if it cannot."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from kds_etl.settings.models import Tenant
from kds_etl.sources.kds_cdc.declarations import CapturedColumn, CapturedTable, Encoding
from kds_etl.sources.kds_cdc.formats.reader import Reader, pointer
from kds_etl.sources.kds_cdc.normalize import values
from kds_etl.sources.kds_cdc.normalize.envelopes import LOG_COLUMNS
from kds_etl.sources.kds_cdc.settings import CdcSettings
from kds_etl.warehouse.sql import literal, quote

# A struct needs one field at least.
_NO_FIELD = "_none"


@dataclass(frozen=True)
class RowReader:
    """For changes that share a format, a table and a schema.

    In its SQL, `sent_N` is column N's value as it came and `value_N` as it was read.
    `old_sent_N` and `old_value_N` are the same for a key column before an update.
    """

    table: CapturedTable
    reader: Reader
    settings: CdcSettings
    tenant: Tenant
    # From the messages' own schema, by upstream name.
    encodings: Mapping[str, Encoding | None]
    # The keys of the images, by their hash.
    shapes: Mapping[int, list[str]]
    text_limits: Mapping[str, int]

    @cached_property
    def fields(self) -> dict[str, str]:
        """The key in an image of each column that comes from it."""
        in_row = [column for column in self.table.columns if not column.meta.taken_from]
        return {c.name: str(n) if self.reader.is_positional else c.upstream for n, c in enumerate(in_row, 1)}

    def select(self, changes: str) -> str:
        numbered = list(enumerate(self.table.columns))
        keys = [(n, column) for n, column in numbered if column.is_key]
        sent = [f"{self._sent(column)} as sent_{n}" for n, column in numbered]
        sent += [f"{self._sent_before(column)} as old_sent_{n}" for n, column in keys]
        withheld = [f"{self._is_withheld(n, column)} as withheld_{n}" for n, column in numbered]
        read = [f"{self._read(f'sent_{n}', column, f'withheld_{n}')} as value_{n}" for n, column in numbered]
        read += [f"{self._read(f'old_sent_{n}', column, 'false')} as old_value_{n}" for n, column in keys]
        moved = " or ".join(f"coalesce(old_value_{n} <> value_{n}, false)" for n, _ in keys)
        old_key = [f"case when {moved} then coalesce(old_value_{n}, value_{n}) end as _cdc_old_{n}" for n, _ in keys]
        return f"""
            select
                {", ".join(f"{self._in_utc(n, column)} as {quote(column.name)}" for n, column in numbered)},
                if({moved}, 'c', op) as _cdc_op, {self._unsent()} as _cdc_unsent, {LOG_COLUMNS},
                {", ".join(old_key)},
                {self._newest_wall_clock()} as _cdc_wall_clock, {self._has_two_readings()} as _cdc_has_two_readings,
                {self._reason()} as _cdc_reason
            from (select *, {", ".join(read)}
            from (select *, {", ".join(withheld)}
            from (select *, {", ".join(sent)}
            from (select *, {self._parse("image")} as row, {self._parse("old_image", keys_only=True)} as old_row
            from {changes}))))"""

    def _encoding(self, column: CapturedColumn) -> Encoding | None:
        if column.meta.taken_from:
            return Encoding("string")
        if from_schema := self.encodings.get(column.upstream):
            return from_schema
        name = column.meta.encoding
        if column.kind == "decimal":
            name = "string" if self.reader.decimals else name or self.settings.decimals
        if name != "base64":
            return Encoding(name) if name else None
        declared = column.precision_and_scale[1] if column.kind == "decimal" else 0
        return Encoding(name, declared if column.meta.scale is None else column.meta.scale, "decimal")

    @cached_property
    def _unparsed(self) -> set[str]:
        """The fields that a struct cannot hold, since its names ignore case."""
        uses = Counter(field.lower() for field in (_NO_FIELD, *self.fields.values()))
        return {field for field in self.fields.values() if uses[field.lower()] > 1}

    def _parse(self, image: str, *, keys_only: bool = False) -> str:
        structure = {_NO_FIELD: "VARCHAR"}
        for column in self.table.keys if keys_only else self.table.columns:
            if (field := self.fields.get(column.name)) and field not in self._unparsed:
                structure[field] = values.parsed_as(column, self._encoding(column))
                if column.is_key and self.reader.old_prefix and not keys_only:
                    structure[self.reader.old_prefix + field] = structure[field]
        return f"from_json({image}, {literal(json.dumps(structure))})"

    def _value(self, column: CapturedColumn, side: str = "", prefix: str = "") -> str:
        """From the image, or with the side `old_` from the old one."""
        field, encoding = self.fields[column.name], self._encoding(column)
        value, path = f"{side}row.{quote(prefix + field)}", literal(pointer(prefix + field))
        if values.parsed_as(column, encoding) == "JSON":
            return f"nullif({side}image -> {path}, 'null')" if field in self._unparsed else value
        return values.as_text(f"({side}image ->> {path})" if field in self._unparsed else value, column, encoding)

    def _sent(self, column: CapturedColumn) -> str:
        if column.meta.taken_from:
            return f"nullif(regexp_extract({column.meta.taken_from}_name, {literal(column.meta.pattern)}, 1), '')"
        # The rest of a delete's image may be defaults that the database made up. So may a location, if the table's
        # primary key lacks it, and the delete would then miss its row.
        value = self._value(column)
        if not column.is_key:
            return f"case when op <> 'd' then {value} end"
        is_location = column.upstream == self.settings.location_column
        return f"case when op <> 'd' or {value}::varchar <> '' then {value} end" if is_location else value

    def _sent_before(self, column: CapturedColumn) -> str:
        if column.name not in self.fields:
            return "null::varchar"
        prefixed = self._value(column, prefix=self.reader.old_prefix) if self.reader.old_prefix else "null"
        return f"case when op = 'u' then coalesce({self._value(column, 'old_')}, {prefixed}) end"

    def _is_withheld(self, n: int, column: CapturedColumn) -> str:
        if column.kind not in ("text", "decimal"):
            return "false"
        return f"coalesce({values.is_placeholder(f'sent_{n}', self.settings.unavailable_value)}, false)"

    def _read(self, sent: str, column: CapturedColumn, withheld: str) -> str:
        value = values.read_value(sent, column, self._encoding(column))
        return f"case when {sent} is not null and not {withheld} then cast({value} as {column.data_type}) end"

    def _shapes_without(self, column: CapturedColumn) -> str:
        field = self.fields.get(column.name)
        lacking = [shape for shape, keys in self.shapes.items() if field and field not in keys]
        return f"list_contains({lacking}::ubigint[], shape)" if lacking else "false"

    def _unsent(self) -> str:
        gaps = {}
        for n, column in enumerate(self.table.columns):
            absent = "false" if self.reader.absent_is_null else f"op = 'u' and {self._shapes_without(column)}"
            gaps[column.name] = f"(withheld_{n} or ({absent}))"
        listed = " || ".join(f"if({gap}, {literal(name + ',')}, '')" for name, gap in gaps.items())
        return f"case when op <> 'r' and ({' or '.join(gaps.values())}) then ',' || {listed} end"

    @cached_property
    def _zone(self) -> str:
        default, columns = literal(self.tenant.timezone), self.table.columns
        location = next(
            (n for n, c in enumerate(columns) if c.name in ("location_id", self.settings.location_column)), None
        )
        zones = [f"when {literal(key)} then {literal(self.tenant.timezone_of(key))}" for key in self.tenant.locations]
        return (
            f"case value_{location}::varchar {' '.join(zones)} else {default} end"
            if zones and location is not None
            else default
        )

    def _timestamps(self, *, local: bool) -> list[tuple[int, str]]:
        """The timestamp columns that are, or are not, declared local, each with the test for a wall-clock reading."""
        z_is_utc = not (local or self.reader.marks_every_time_utc)
        return [
            (n, values.has_no_zone(f"sent_{n}", self._encoding(column), z_is_utc=z_is_utc))
            for n, column in enumerate(self.table.columns)
            if column.kind == "timestamp" and column.meta.local == local
        ]

    def _in_utc(self, n: int, column: CapturedColumn) -> str:
        if not (is_wall_clock := dict(self._timestamps(local=True)).get(n)):
            return f"value_{n}"
        # In the hour that autumn repeats, the second reading is ruled out if it comes after the commit.
        second, first = f"zone_to_utc(value_{n}, {self._zone})", f"first_reading(value_{n}, {self._zone})"
        ruled_out = f"{second} > coalesce(committed_at, seen_at) + interval 1 minute"
        return f"if({is_wall_clock}, coalesce(case when {ruled_out} then {first} end, {second}), value_{n})"

    def _has_two_readings(self) -> str:
        doubts = [
            f"({is_wall_clock} and first_reading(value_{n}, {self._zone}) is not null "
            f"and zone_to_utc(value_{n}, {self._zone}) < coalesce(committed_at, seen_at) - interval 30 minute)"
            for n, is_wall_clock in self._timestamps(local=True)
        ]
        return " or ".join(doubts) or "false"

    def _newest_wall_clock(self) -> str:
        readings = [f"case when {no_zone} then value_{n} end" for n, no_zone in self._timestamps(local=False)]
        return f"greatest({', '.join(readings)})" if readings else "null::timestamp"

    def _reason(self) -> str:
        name, faults = self.table.upstream, []
        repeated = [shape for shape, keys in self.shapes.items() if len(set(keys)) < len(keys)]
        if repeated:
            faults.append((f"list_contains({repeated}::ubigint[], shape)", f"A change to {name} gives a column twice."))
        if self.reader.is_positional:
            too_few = f"A row of {name} has no header, and fewer columns than are declared. Turn on AddColumnName."
            faults += [(self._shapes_without(column), too_few) for column in self.table.columns]
        for n, column in enumerate(self.table.columns):
            field = f"{name}.{column.upstream}"
            expected = values.expectation(column, self._encoding(column))
            faults.append(
                (f"value_{n} is null and sent_{n} is not null and not withheld_{n}", f"{field} is not {expected}.")
            )
            if column.is_key:
                advice = "In PostgreSQL, a delete carries it only with a primary key or REPLICA IDENTITY FULL"
                if column.meta.taken_from:
                    advice = (
                        f"It is taken from the {column.meta.taken_from}'s name by the pattern {column.meta.pattern}"
                    )
                faults.append((f"value_{n} is null", f"A change has no value for the key {field}. {advice}."))
            if limit := self.text_limits.get(column.name):
                too_long = (
                    f"{field} is longer than its declared {limit:,} bytes, or holds a NUL. The warehouse refuses both."
                )
                faults.append((f"strlen(value_{n}) > {limit} or contains(value_{n}, chr(0))", too_long))
        return f"case {' '.join(f'when {test} then {literal(reason)}' for test, reason in faults)} end"
