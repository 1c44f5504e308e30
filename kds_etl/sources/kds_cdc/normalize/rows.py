"""SQL from `changes` to one table's typed rows, each with the reason why it cannot load, if it cannot."""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from kds_etl.settings.models import Tenant
from kds_etl.sources.kds_cdc.declarations import CapturedColumn, CapturedTable, Encoding
from kds_etl.sources.kds_cdc.formats.reader import Reader, pointer
from kds_etl.sources.kds_cdc.normalize import drift, times, values
from kds_etl.sources.kds_cdc.normalize.envelopes import log_columns
from kds_etl.sources.kds_cdc.normalize.layouts import Layout, accepted_names, layouts, matching_keys
from kds_etl.sources.kds_cdc.settings import CdcSettings
from kds_etl.warehouse.sql import literal, quote

# A struct needs one field at least.
_NO_FIELD = "_none"


@dataclass(frozen=True)
class RowReader:
    """For changes that share a format, a table and a schema."""

    table: CapturedTable
    reader: Reader
    settings: CdcSettings
    tenant: Tenant
    # From the messages' own schema, by upstream name.
    encodings: Mapping[str, Encoding | None]
    # The keys of the images, by their hash.
    shapes: Mapping[int, list[str]]
    text_limits: Mapping[str, int]

    def select(self, changes: str) -> str:
        found = layouts(self.table, self.reader, self.shapes) or [Layout()]
        if len(found) == 1:
            return _LayoutReader(self, found[0]).select(changes)
        return " union all ".join(
            _LayoutReader(self, layout).select(f"(from {changes}) where {_has_shape(list(layout.shapes))}")
            for layout in found
        )

    def key_fields(self) -> list[str]:
        """What a delete's image has if it has only the key."""
        [layout] = layouts(self.table, self.reader, self.shapes)
        own = {layout.keys.get(column.name) for column in self.table.keys}
        return [field for keys in self.shapes.values() for field in keys if field in own]

    def has_plain_shapes(self) -> bool:
        """Whether the first has every column, the others spell them alike, and none has a name twice."""
        first, *_ = shapes = list(self.shapes.values())
        names = accepted_names(self.table, self.reader)
        is_whole = matching_keys(names, first).keys() == names.keys() and not self.reader.is_positional
        is_odd = any(not keys or len(set(keys)) < len(keys) or "\0" in "".join(keys) for keys in shapes)
        return is_whole and not is_odd and len(layouts(self.table, self.reader, self.shapes)) == 1

    def select_plain(self, changes: str, is_alike: str, origin: str) -> str:
        """The log's rows for those of the changes that are alike, and that `select` would find nothing to say about."""
        [layout] = layouts(self.table, self.reader, self.shapes)
        return _LayoutReader(self, layout, only_usual=True).select_plain(changes, is_alike, origin)


def _has_shape(shapes: list[int]) -> str:
    return f"list_contains({shapes}::ubigint[], shape)" if shapes else "false"


def _exceeds(n: int, limit: int) -> str:
    return f"strlen(value_{n}) > {limit} or contains(value_{n}, chr(0))"


class _LayoutReader:
    """In its SQL, `sent_N` is column N's value as it came and `value_N` as it was read.

    `old_sent_N` and `old_value_N` are the same for a key column before an update.
    """

    def __init__(self, rows: RowReader, layout: Layout, *, only_usual: bool = False) -> None:
        self.only_usual = only_usual
        self.table, self.reader, self.settings, self.tenant = rows.table, rows.reader, rows.settings, rows.tenant
        self.text_limits, self.layout = rows.text_limits, layout
        self.names = accepted_names(self.table, self.reader)
        # The key in an image of each column that comes from it.
        self.fields = {column: names[0] for column, names in self.names.items()} | layout.keys
        self.encodings = {name.lower(): found for name, found in rows.encodings.items()} | dict(rows.encodings)

    def select(self, changes: str) -> str:
        keys = [n for n, column in enumerate(self.table.columns) if column.is_key]
        moved = " or ".join(f"coalesce(old_value_{n} <> value_{n}, false)" for n in keys)
        old_key = [f"case when {moved} then coalesce(old_value_{n}, value_{n}) end as _cdc_old_{n}" for n in keys]
        return f"""
            select
                {self._columns(self._final)},
                if({moved}, 'c', op) as _cdc_op, {self._unsent()} as _cdc_unsent, {log_columns()},
                {", ".join(old_key)},
                {self._newest_wall_clock()} as _cdc_wall_clock, {self._has_two_readings()} as _cdc_has_two_readings,
                {self._time_without_unit()} as _cdc_time_without_unit, {self._reason()} as _cdc_reason
            from ({self._values(changes)})"""

    def select_plain(self, changes: str, is_alike: str, origin: str) -> str:
        doubts = [self._has_two_readings(), drift.may_be_shifted_sql(self._newest_wall_clock(), "committed_at")]
        for n, column in enumerate(self.table.columns):
            doubts += [f"withheld_{n}", f"value_{n} is null" + ("" if column.is_key else f" and sent_{n} is not null")]
            if column.is_key:
                doubts.append(f"old_sent_{n} <> sent_{n}")
            if is_epoch := values.is_epoch(f"value_{n}", column, self._encoding(column)):
                doubts.append(is_epoch)
            if limit := self.text_limits.get(column.name):
                doubts.append(_exceeds(n, limit))
        # As one volatile value, or DuckDB would push each condition down with its own copy of the parsing.
        rows = f"""select *, coalesce({is_alike}, false) and ({" or ".join(doubts)}) is not true and random() < 2
            as is_plain from ({self._values(f"({changes})")})"""
        return f"""
            select
                {self._columns(self._in_utc)}, op as _cdc_op, {log_columns(origin)},
                null as _cdc_unsent, null as _cdc_moved_to, null as _cdc_left_out,
                {self._newest_wall_clock()} as _cdc_wall_clock, false as _cdc_has_two_readings
            from ({rows}) where is_plain"""

    def _columns(self, value: Callable[[int, CapturedColumn], str]) -> str:
        return ", ".join(f"{value(n, column)} as {quote(column.name)}" for n, column in enumerate(self.table.columns))

    def _values(self, changes: str) -> str:
        numbered = list(enumerate(self.table.columns))
        keys = [(n, column) for n, column in numbered if column.is_key]
        sent = [f"{self._sent(column)} as sent_{n}" for n, column in numbered]
        sent += [f"{self._sent_before(column)} as old_sent_{n}" for n, column in keys]
        withheld = [f"{self._is_withheld(n, column)} as withheld_{n}" for n, column in numbered]
        read = [f"{self._read(f'sent_{n}', column, f'withheld_{n}')} as value_{n}" for n, column in numbered]
        if not self.only_usual:
            read += [f"{self._read(f'old_sent_{n}', column, 'false')} as old_value_{n}" for n, column in keys]
        return f"""select *, {", ".join(read)}
            from (select *, {", ".join(withheld)}
            from (select *, {", ".join(sent)}
            from (select *, {self._parse("image")} as row, {self._parse("old_image", keys_only=True)} as old_row
            from {changes})))"""

    def _encoding(self, column: CapturedColumn) -> Encoding | None:
        if column.meta.taken_from:
            return Encoding("string")
        field = self.fields[column.name]
        if from_schema := self.encodings.get(field if field in self.encodings else field.lower()):
            return from_schema
        name = column.meta.encoding
        if column.kind == "decimal":
            name = "string" if self.reader.decimals else name or self.settings.decimals
        if name != "base64":
            return Encoding(name) if name else None
        declared = column.precision_and_scale[1] if column.kind == "decimal" else 0
        return Encoding(name, declared if column.meta.scale is None else column.meta.scale, "decimal")

    @cached_property
    def _parsed_fields(self) -> set[str]:
        """The fields that one struct can hold, since its names ignore case and each has one type."""
        fields = [*self.fields.values(), *self.layout.old_keys.values()]
        uses = Counter(field.lower() for field in (_NO_FIELD, *fields))
        return {field for field in fields if uses[field.lower()] == 1}

    def _parse(self, image: str, *, keys_only: bool = False) -> str:
        structure = {_NO_FIELD: "VARCHAR"}
        for column in self.table.keys if keys_only else self.table.columns:
            for field in (self.fields.get(column.name), self.layout.old_keys.get(column.name)):
                if field in self._parsed_fields:
                    structure[field] = values.parsed_as(column, self._encoding(column))
        return f"from_json({image}, {literal(json.dumps(structure))})"

    def _value(self, column: CapturedColumn, field: str, side: str = "") -> str:
        """From the image, or with the side `old_` from the old one."""
        encoding, path = self._encoding(column), literal(pointer(field))
        parsed = f"{side}row.{quote(field)}" if field in self._parsed_fields else None
        if values.parsed_as(column, encoding) == "JSON":
            return parsed or f"nullif({side}image -> {path}, 'null')"
        text = parsed or f"({side}image ->> {path})"
        return text if self.only_usual else values.as_text(text, column, encoding)

    def _sent(self, column: CapturedColumn) -> str:
        if column.meta.taken_from:
            return f"nullif(regexp_extract({column.meta.taken_from}_name, {literal(column.meta.pattern)}, 1), '')"
        # The rest of a delete's image may be defaults that the database made up. So may a location, if the table's
        # primary key lacks it, and the delete would then miss its row.
        value = self._value(column, self.fields[column.name])
        if not column.is_key:
            return f"case when op <> 'd' then {value} end"
        is_location = self.settings.location_column.lower() in map(str.lower, column.upstream_names)
        return f"case when op <> 'd' or {value}::varchar <> '' then {value} end" if is_location else value

    def _sent_before(self, column: CapturedColumn) -> str:
        if column.name not in self.fields:
            return "null::varchar"
        # An old image has its keys spelt as the new one's, unless a transform has changed only one of the two.
        others = [name for name in self.names[column.name] if name not in self.fields.values()]
        places = [self._value(column, field, "old_") for field in (self.fields[column.name], *others)]
        if beside := self.layout.old_keys.get(column.name):
            places.append(self._value(column, beside))
        return f"case when op = 'u' then coalesce({', '.join(places)}) end"

    def _is_withheld(self, n: int, column: CapturedColumn) -> str:
        if column.kind not in ("text", "decimal"):
            return "false"
        return f"coalesce({values.is_placeholder(f'sent_{n}', self.settings.unavailable_value)}, false)"

    def _read(self, sent: str, column: CapturedColumn, withheld: str) -> str:
        value = (values.read_usual if self.only_usual else values.read_value)(sent, column, self._encoding(column))
        return f"case when {sent} is not null and not {withheld} then cast({value} as {column.data_type}) end"

    def _shapes_without(self, column: CapturedColumn) -> str:
        field = self.fields.get(column.name)
        return _has_shape([shape for shape, keys in self.layout.shapes.items() if field and field not in keys])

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
            (n, times.has_no_zone(f"sent_{n}", self._encoding(column), z_is_utc=z_is_utc))
            for n, column in enumerate(self.table.columns)
            if column.kind == "timestamp" and column.meta.local == local
        ]

    def _final(self, n: int, column: CapturedColumn) -> str:
        is_zero = values.is_zero_date(f"value_{n}", column, self._encoding(column))
        return f"if({is_zero}, null, {self._in_utc(n, column)})" if is_zero else self._in_utc(n, column)

    def _in_utc(self, n: int, column: CapturedColumn) -> str:
        if not (is_wall_clock := dict(self._timestamps(local=True)).get(n)):
            return f"value_{n}"
        # In the hour that autumn repeats, the second reading is ruled out if it comes after the commit.
        second, first = f"zone_to_utc(value_{n}, {self._zone})", f"first_reading(value_{n}, {self._zone})"
        ruled_out = f"{second} > coalesce(committed_at, seen_at) + interval 1 minute"
        # The ends of time are the same in every zone.
        is_local = f"{is_wall_clock} and value_{n} not in ({times.EARLIEST}, {times.LATEST})"
        return f"if({is_local}, clamped(coalesce(case when {ruled_out} then {first} end, {second})), value_{n})"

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

    def _time_without_unit(self) -> str:
        """The first column that is null because its number could be several times."""
        doubts = [
            f"when value_{n} is null and {has_no_unit} then {literal(column.name)}"
            for n, column in enumerate(self.table.columns)
            if (has_no_unit := values.has_no_unit(f"sent_{n}", column, self._encoding(column))) != "false"
        ]
        return f"case {' '.join(doubts)} end" if doubts else "null::varchar"

    def _reason(self) -> str:
        name, faults = self.table.upstream, []
        repeated = [shape for shape, keys in self.layout.shapes.items() if len(set(keys)) < len(keys)]
        if repeated:
            faults.append((_has_shape(repeated), f"A change to {name} gives a column twice."))
        if self.reader.is_positional:
            too_few = f"A row of {name} has no header, and fewer columns than are declared. Turn on AddColumnName."
            faults += [(self._shapes_without(column), too_few) for column in self.table.columns]
        for n, column in enumerate(self.table.columns):
            key = column.upstream if self.reader.is_positional else self.fields.get(column.name, column.upstream)
            field, sent, encoding = f"{name}.{key}", f"sent_{n}", self._encoding(column)
            unread = f"value_{n} is null and {sent} is not null and not withheld_{n}"
            if not column.is_key:
                excuses = (test(sent, column, encoding) for test in (values.stands_for_null, values.has_no_unit))
                unread += f" and not ({' or '.join(excuses)})"
            faults.append((unread, f"{field} is not {values.expectation(column, encoding)}."))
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
                faults.append((_exceeds(n, limit), too_long))
        return f"case {' '.join(f'when {test} then {literal(reason)}' for test, reason in faults)} end"
