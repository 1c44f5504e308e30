"""Splits a file into messages, in bounded memory: one to a line, or JSON documents that span lines."""

import codecs
import gzip
import json
import re
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

import pyarrow as pa
import pyarrow.csv

from kds_etl.sources.kds_cdc import limits
from kds_etl.sources.kds_cdc.intake.wrappers import UnreadableError

_BLOCK_BYTES = limits.MESSAGE_BYTES
_SPACE = re.compile(r"\s*")


def unpacked(path: Path, scratch: Path) -> Path:
    """The file itself or, if it is gzipped, its contents."""
    with path.open("rb") as file:
        if file.read(2) != b"\x1f\x8b":
            return path
    try:
        # Measured first, so that a small file that unpacks without end never fills the disk.
        with gzip.open(path) as source:
            if source.seek(limits.OBJECT_BYTES + 1) > limits.OBJECT_BYTES:
                raise UnreadableError(f"unpacks to more than the limit of {limits.OBJECT_BYTES >> 20:,} MiB")
            source.seek(0)
            return _copy(source, scratch / "unpacked")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UnreadableError(f"is a damaged gzip file ({error})") from None


def split_messages(path: Path, scratch: Path) -> Iterator[pa.ChunkedArray | Path]:
    """Runs of consecutive messages, blank lines among them, or a scratch file with one line that is too long."""
    with _as_utf8(unpacked(path, scratch), scratch).open("rb") as file:
        block = file.read(_BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
        if not file.peek(1):
            yield _documents(block) or _lines(block)
            return
        while block:
            rest = b"" if block.endswith(b"\n") else file.readline(limits.MESSAGE_BYTES + 1)
            if len(rest) > limits.MESSAGE_BYTES:
                block, _, start = block.rpartition(b"\n")
                yield _lines(block)
                yield _spill(start + rest, file, scratch / "line")
            else:
                yield _lines(block + rest)
            block = file.read(_BLOCK_BYTES)


def _as_utf8(path: Path, scratch: Path) -> Path:
    """PowerShell and Notepad save UTF-16."""
    with path.open("rb") as file:
        head = file.read(256)
        encoding = json.detect_encoding(head)
        if encoding.startswith("utf-8") or not head.decode(encoding, "ignore").lstrip().startswith(("{", "[")):
            return path
    try:
        with path.open(encoding=encoding, newline="") as text, (scratch / "utf8").open("wb") as converted:
            converted.writelines(block.encode() for block in iter(lambda: text.read(limits.MEBIBYTE), ""))
    except UnicodeError:
        raise UnreadableError(f"starts as {encoding.upper()} text but does not stay so. Save it as UTF-8") from None
    return scratch / "utf8"


def _lines(block: bytes) -> pa.ChunkedArray:
    try:
        # Arrow's CSV reader, with a separator that JSON cannot hold, is ten times as fast as `splitlines`.
        return pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(column_names=["body"], block_size=2 * limits.MEBIBYTE),
            pyarrow.csv.ParseOptions(delimiter="\x01", quote_char=False, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types={"body": pa.binary()}),
        )["body"]
    except pa.ArrowInvalid:
        return pa.chunked_array([block.splitlines()], pa.binary())


def _documents(content: bytes) -> pa.ChunkedArray | None:
    """The messages of a file whose JSON is spread over lines. None if it has one to a line."""
    first_line = re.match(rb"\s*([^\r\n]*)", content)
    if not first_line or not first_line[1].startswith((b"{", b"[")) or _is_json(first_line[1]):
        return None
    text, decoder, found = content.decode(errors="surrogateescape"), json.JSONDecoder(parse_int=str), []
    start = 0
    while (start := cast("re.Match[str]", _SPACE.match(text, start)).end()) < len(text):
        try:
            end = decoder.raw_decode(text, start)[1]
        except (ValueError, RecursionError):
            # A damaged message runs to the next line that starts another.
            end = text.find("\n{", start) + 1 or len(text)
            if first_line[1].strip() not in (b"{", b"["):
                end = text.find("\n", start) + 1 or len(text)
        found.append(text[start:end].rstrip().encode(errors="surrogateescape"))
        start = end
    return pa.chunked_array([found], pa.binary())


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True


def _spill(start: bytes, file: IO[bytes], path: Path) -> Path:
    with path.open("wb") as spilled:
        while start:
            spilled.write(start)
            start = b"" if start.endswith(b"\n") else file.readline(limits.MEBIBYTE)
    return path


def _copy(source: gzip.GzipFile, path: Path) -> Path:
    with path.open("wb") as target:
        shutil.copyfileobj(source, target)
    return path
