"""Small files that unpack to much."""

import io
import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

from tests.support.exports import ORDERS, order, orders_csv

_CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)
from kds_etl.cli.main import main
main()
"""


def workbook(fill):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        fill(book)
    return content.getvalue()


def far_cells(book):
    for sheet in (book.add_worksheet() for _ in range(7)):
        sheet.write("A1", 1)
        sheet.write("Z1048576", 1)


def one_long_string(book):
    book.add_worksheet().write_column(0, 0, ["x" * 32_000] * 20_000)


def parquet(column, **options):
    table = pa.table(dict.fromkeys(ORDERS, column))
    pq.write_table(table, content := io.BytesIO(), compression="zstd", store_schema=False, **options)
    return content.getvalue()


def test_they_are_refused_within_a_cap_on_memory_and_their_neighbours_load(tmp_path):
    shared = pa.DictionaryArray.from_arrays(pa.array([0] * 2000, pa.int32()), ["x" * 6_000_000])
    files = {
        "far.xlsx": workbook(far_cells),
        "long.xlsx": workbook(one_long_string),
        "shared.parquet": parquet(shared, dictionary_pagesize_limit=10**8, write_statistics=False),
        "prefixes.parquet": parquet(["x" * 100_000] * 150, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"),
    }
    for name, content in (files | {"good.csv": orders_csv(order(1))}).items():
        (tmp_path / name).write_bytes(content)
    command = [sys.executable, "-c", _CAPPED, "validate", "--json", "--out", "out", *files, "good.csv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert [(issue["file"], issue["rule"]) for issue in json.loads(done.stdout)] == [
        (n, "unpacked_size") for n in files
    ]
    assert json.loads((tmp_path / "out/diagnostics.json").read_text())["entries"][-1]["rows_passed"] == 1
