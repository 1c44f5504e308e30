"""Splits a file into messages, in bounded memory: one to a line, or JSON documents that span lines."""

import codecs
import gzip
import json
import re
import shutil
import zlib
from array import array
from collections.abc import Iterator
from io import BufferedReader, BytesIO
from itertools import accumulate
from pathlib import Path
from typing import cast

import pyarrow as pa

from kds_etl.sources.kds_cdc import limits
from kds_etl.sources.kds_cdc.intake.wrappers import UnreadableError

_CHUNK_LINES, _SCAN_BYTES = 4096, 131_072
# For fewer messages than this may hold, setting up Arrow's columns costs more than reading them.
_TINY_BYTES = 16_384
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


def few_messages(path: Path) -> list[bytes] | None:
    """As `split_messages` for a tiny file with a JSON object on each line. None for any other."""
    with path.open("rb", buffering=0) as file:
        content = file.read(_TINY_BYTES)
    lines = BytesIO(content).readlines()
    is_plain = len(content) < _TINY_BYTES and content.startswith(b'{"') and b"\r" not in content
    return lines if is_plain and _is_json(lines[0]) else None


def split_messages(path: Path, scratch: Path) -> Iterator[pa.ChunkedArray | Path]:
    """Runs of consecutive messages, blank lines among them, or a scratch file with one line that is too long."""
    path = _as_utf8(unpacked(path, scratch), scratch)
    with path.open("rb") as file:
        if path.stat().st_size <= limits.MESSAGE_BYTES:
            content = file.read().removeprefix(codecs.BOM_UTF8)
            content = content if b"\n" in content else content.replace(b"\r", b"\n")
            yield _documents(content) or _lines(pa.py_buffer(content))
            return
        # Arrow uses its memory again. Python's goes back to the system, and each page of it then costs a fault.
        while size := file.readinto(block := pa.allocate_buffer(limits.MESSAGE_BYTES // 4)):
            start, lines = file.tell() - size, _lines(block[:size])
            if len(lines) > 1:
                # The last may be cut short.
                file.seek(start + size - len(lines[-1].as_buffer()))
                yield lines[:-1]
                continue
            file.seek(start)
            if len(line := file.readline(limits.MESSAGE_BYTES + 1)) <= limits.MESSAGE_BYTES:
                yield _lines(pa.py_buffer(line))
            else:
                file.seek(_spill(path, start, scratch / "line"))
                yield scratch / "line"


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


def _lines(content: pa.Buffer) -> pa.ChunkedArray:
    """Each with its line ending, which JSON takes for space."""
    offsets = array("i", accumulate(map(len, BufferedReader(pa.BufferReader(content), _SCAN_BYTES)), initial=0))
    lines = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), content])
    # DuckDB gives each chunk to one thread.
    return pa.chunked_array([lines[n : n + _CHUNK_LINES] for n in range(0, len(lines), _CHUNK_LINES)], pa.binary())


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


def _spill(path: Path, start: int, target: Path) -> int:
    """Copies the line at an offset, and returns the offset of the next."""
    with path.open("rb") as file, target.open("wb") as spilled:
        file.seek(start)
        while part := file.readline(limits.MEBIBYTE):
            spilled.write(part)
            if part.endswith(b"\n"):
                break
        return file.tell()


def _copy(source: gzip.GzipFile, path: Path) -> Path:
    with path.open("wb") as target:
        shutil.copyfileobj(source, target)
    return path
