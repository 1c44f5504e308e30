"""Edits the text within a stored object, whatever holds it, and leaves the rest as it is."""

import codecs
import copy
import csv
import gzip
import io
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from kds_etl.warehouse.sql import quote

Edit = Callable[[list[str]], list[str]]
Rewrite = Callable[[bytes], bytes]

# What an object may unpack to: this many times its size, or this many bytes.
_MOST_RATIO, _ANY_BYTES, _MOST_NESTING = 500, 64_000_000, 5
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    sqlite3.DatabaseError,
    csv.Error,
    SyntaxError,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
    LookupError,
)
_MARKED = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class UnreachableError(Exception):
    """The object is damaged, locked, or unpacks to too much."""


@contextmanager
def unreachable_if_damaged() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise UnreachableError from error


def rewrite(content: bytes, edit: Edit, depth: int = 0) -> bytes:
    """Gives the same bytes if the edit changes nothing."""
    with unreachable_if_damaged():
        if depth > _MOST_NESTING:
            raise UnreachableError
        if content.startswith(b"PK\x03\x04"):
            return rewrite_zip(content, lambda member: rewrite(member, edit, depth + 1))
        if content.startswith(b"\x1f\x8b"):
            plain = gzip.GzipFile(fileobj=io.BytesIO(content)).read(_allowance(content) + 1)
            _check_size(len(plain), content)
            return content if (edited := rewrite(plain, edit, depth + 1)) == plain else gzip.compress(edited, mtime=0)
        if content.startswith(b"PAR1"):
            return rewrite_parquet(content, lambda name: edit)
        if content.startswith(b"SQLite format 3\0"):
            return _rewrite_sqlite(content, edit)
        return rewrite_text(content, lambda text: edit([text])[0])


def rewrite_text(content: bytes, edit: Callable[[str], str]) -> bytes:
    text, encoding = _decoded(content)
    return content if (edited := edit(text)) == text else edited.encode(encoding, "surrogateescape")


def rewrite_zip(content: bytes, rewrite_member: Rewrite) -> bytes:
    """A member that cannot be reached does not keep the others from being edited."""
    archive, edited, is_whole = zipfile.ZipFile(io.BytesIO(content)), {}, True
    _check_size(sum(member.file_size for member in archive.infolist()), content)
    for member in archive.infolist():
        try:
            if (new := rewrite_member(old := read_member(archive, member))) != old:
                edited[member] = new
        except UnreachableError:
            is_whole = False
    if not (is_whole or edited):
        raise UnreachableError
    return with_members(archive, edited) if edited else content


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as file:
        # Asking for a size keeps a member that understates its own from being inflated whole.
        return file.read(member.file_size + 1)


def with_members(archive: zipfile.ZipFile, edited: dict[zipfile.ZipInfo, bytes]) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as new:
        for member in archive.infolist():
            new.writestr(copy.copy(member), edited[member] if member in edited else read_member(archive, member))
    return content.getvalue()


def rewrite_parquet(content: bytes, edit_of: Callable[[str], Edit | None]) -> bytes:
    """`edit_of` is given each column's name."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from kds_etl.unpacking import flat_columns, parquet_bytes

    file, size, is_edited = pq.ParquetFile(pa.BufferReader(content)), 0, False
    for part in parquet_bytes(file):
        _check_size(size := size + part, content)
    if len(flat_columns(file)) < len(file.schema_arrow):
        raise UnreachableError
    with pq.ParquetWriter(new := io.BytesIO(), file.schema_arrow, compression="zstd") as writer:
        for group in map(file.read_row_group, range(file.num_row_groups)):
            for n, field in enumerate(group.schema):
                kind = str(field.type)
                if ("string" in kind or "binary" in kind) and (edit := edit_of(field.name)):
                    cells = group.column(n).to_pylist()
                    if (edited := _edit_cells(cells, edit)) != cells:
                        group, is_edited = group.set_column(n, field, pa.array(edited, field.type)), True
            writer.write_table(group, row_group_size=max(group.num_rows, 1))
    return new.getvalue() if is_edited else content


def _rewrite_sqlite(content: bytes, edit: Edit) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "copy")).write_bytes(content)
        with closing(sqlite3.connect(path)) as db:
            columns = "select t.name, c.name from sqlite_master t, pragma_table_info(t.name) c where t.type = 'table'"
            for table, column in (map(quote, row) for row in db.execute(columns).fetchall()):
                rows = db.execute(f"select rowid, {column} from {table} where typeof({column}) = 'text'").fetchall()
                edited = zip(edit([text for _, text in rows]), rows, strict=True)
                changes = [(new, rowid) for new, (rowid, old) in edited if new != old]
                db.executemany(f"update {table} set {column} = ? where rowid = ?", changes)
            db.commit()
            if not db.total_changes:
                return content
            # Or the old text would stay in free pages.
            db.execute("vacuum")
        return path.read_bytes()


def _edit_cells(cells: list[str | bytes | None], edit: Edit) -> list[str | bytes | None]:
    decoded = {cell: _decoded(cell) if isinstance(cell, bytes) else (cell, "") for cell in cells if cell}
    edited = zip(decoded.items(), edit([text for text, _ in decoded.values()]), strict=True)
    changed = {
        cell: new.encode(code, "surrogateescape") if code else new for (cell, (old, code)), new in edited if new != old
    }
    return [changed.get(cell, cell) if cell else cell for cell in cells]


def _decoded(content: bytes) -> tuple[str, str]:
    """In an encoding that gives the same bytes back, whatever they are."""
    encoding = next((name for mark, name in _MARKED.items() if content.startswith(mark)), "utf-8")
    try:
        return content.decode(encoding), encoding
    except UnicodeError:
        return content.decode("cp1252", "surrogateescape"), "cp1252"


def _allowance(content: bytes) -> int:
    return max(_ANY_BYTES, _MOST_RATIO * len(content))


def _check_size(size: int, content: bytes) -> None:
    if size > _allowance(content):
        raise UnreachableError
