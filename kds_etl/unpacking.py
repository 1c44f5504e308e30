"""Measures what a workbook or a Parquet file would take in memory, before it is read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from xml.parsers import expat

import pyarrow as pa
import pyarrow.parquet as pq

_CELL_REFERENCE = re.compile(r"\$?([A-Za-z]{1,7})\$?(\d{1,10})")
_BYTES_AT_ONCE = 64_000_000


@dataclass
class Extent:
    """Of one part of a workbook. A sheet is read as one block from A1 to its last value, however empty."""

    width: int = 0
    height: int = 0
    filled_cells: int = 0
    # How often its cells show each of the workbook's shared strings.
    shown: dict[str, int] = field(default_factory=dict)
    # In the part that holds those strings, their lengths.
    lengths: list[int] = field(default_factory=list)

    @property
    def empty_cells(self) -> int:
        return max(self.width * self.height - self.filled_cells, 0)


def measure_part(xml: bytes) -> Extent:
    extent, parser = Extent(), expat.ParserCreate()
    row = column = 0
    is_shared, within = False, ""

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, is_shared, within
        within = name.rpartition(":")[2]
        if within == "c":
            is_shared = attributes.get("t") == "s"
            if reference := _CELL_REFERENCE.fullmatch(attributes.get("r", "")):
                column, row = _column_number(reference[1]), int(reference[2])
            else:
                column += 1
        elif within in ("v", "is"):
            extent.filled_cells += 1
            extent.width, extent.height = max(extent.width, column), max(extent.height, row)
        elif within == "row":
            row, column = int(attributes.get("r", row + 1)), 0
        elif within == "si":
            extent.lengths.append(0)

    def text(data: str) -> None:
        if within == "v" and is_shared:
            extent.shown[data] = extent.shown.get(data, 0) + 1
        elif extent.lengths:
            extent.lengths[-1] += len(data)

    parser.buffer_text, parser.StartElementHandler, parser.CharacterDataHandler = True, start, text
    try:
        parser.Parse(xml, True)
    except expat.ExpatError as error:
        raise ValueError(f"its XML is broken ({error})") from None
    return extent


def shared_text_bytes(parts: list[Extent]) -> int:
    """The reader gives each cell a copy of its own."""
    lengths = max((part.lengths for part in parts), key=sum, default=[])
    shown = ((int(index), times) for part in parts for index, times in part.shown.items() if index.strip().isdecimal())
    return sum(lengths[index] * times for index, times in shown if index < len(lengths))


@lru_cache(maxsize=1024)
def _column_number(letters: str) -> int:
    number = 0
    for letter in letters.upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number


def flat_columns(file: pq.ParquetFile) -> list[str]:
    """No contract can declare a list or a structure, and one cell of them can be of any size."""
    return [column.name for column in file.schema_arrow if not pa.types.is_nested(column.type)]


def parquet_bytes(file: pq.ParquetFile) -> Iterator[int]:
    """Sizes that add up to that of its values, in steps that are each safe to read."""
    metadata, flat = file.metadata, set(flat_columns(file))
    groups = [metadata.row_group(n) for n in range(metadata.num_row_groups)]
    # Repeated values take almost no room, so a cell counts as a byte at least.
    yield max(sum(group.total_byte_size for group in groups), metadata.num_rows * metadata.num_columns)
    for n, group in enumerate(groups):
        for chunk in map(group.column, range(group.num_columns)):
            repeats = any("DICT" in encoding or encoding == "DELTA_BYTE_ARRAY" for encoding in chunk.encodings)
            if repeats and chunk.physical_type.endswith("BYTE_ARRAY") and chunk.path_in_schema in flat:
                # No value is longer than its chunk.
                rows = max(_BYTES_AT_ONCE // max(chunk.total_uncompressed_size, 1), 1)
                for batch in file.iter_batches(rows, [n], [chunk.path_in_schema], use_threads=False):
                    yield _expanded(batch.column(0))


def _expanded(column: pa.Array) -> int:
    return int((column.dictionary_decode() if pa.types.is_dictionary(column.type) else column).nbytes)
