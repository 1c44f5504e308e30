"""Fuzzes the readers of dropped files, and the rewriting that takes names out. Run it with atheris installed:

    python -m tests.fuzzing.files -max_total_time=120

A bad file may be refused, and must never abort its session. A cell that is read must be counted.
"""

import io
import sys
import tempfile
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(
    include=["kds_etl.sources.file_drop", "kds_etl.unpacking", "kds_etl.pipeline.personal"]
):
    from kds_etl.pipeline.personal.names import Forgotten, blank_names
    from kds_etl.pipeline.personal.rewriting import UnreachableError, rewrite
    from kds_etl.sources.file_drop.personal_columns import strip_columns
    from kds_etl.sources.file_drop.validation import times, values
    from kds_etl.sources.file_drop.validation.contracts import load_catalog
    from kds_etl.sources.file_drop.validation.formats import Document
    from kds_etl.sources.file_drop.validation.options import ReadOptions
    from kds_etl.sources.file_drop.validation.session import Session

from tests.support.exports import ORDERS, as_xlsx, as_zip, order, orders_csv

CATALOG, NAMES = load_catalog(), [Forgotten.of("Server 1", "salt")]
WORKBOOK = zipfile.ZipFile(io.BytesIO(as_xlsx(data=[ORDERS, order(1), order(2)])))
SHEET = "xl/worksheets/sheet1.xml"
SEEDS = [
    orders_csv(order(1, opened="05.06.2025 18.29 CDT"), order(2, "2.00"), ["", "", "", "", "3.00", ""]),
    b"Job Title,In Date,Out Date,Payable Hours\nCook,6:29 PM 9/16/25,Thu Jun 5 24:00 GMT-5 2025,1.5\n",
    b"Date,Time,Time Zone,Net Sales,Total Collected,Transaction ID\n2025-09-16,6 PM,(GMT-06:00) CST,$1,-1,a\n",
    b"Sales refunds,Net sales\n-1,2\n",
    WORKBOOK.read(SHEET),
]
FILES_AT_ONCE = 50
waiting = []


def fuzz(data):
    text = data[-24:].decode(errors="ignore")
    for read in (times.read_clock, times.read_time_zone, partial(times.read_date, order="by_separator")):
        with suppress(values.BadValue):
            read(values.cleanse(text))
    if data.startswith(b"<?xml"):
        data = as_zip({name: data if name == SHEET else WORKBOOK.read(name) for name in WORKBOOK.namelist()})
    for change in (partial(rewrite, edit=partial(blank_names, NAMES)), partial(strip_columns, ["server"])):
        with suppress(UnreachableError):
            change(data)
    # A session takes far longer to open than a file to read.
    waiting.append(Document.of(str(len(waiting)), data))
    if len(waiting) == FILES_AT_ONCE:
        with tempfile.TemporaryDirectory() as folder, Session(CATALOG, ReadOptions(), Path(folder)) as session:
            session.run(waiting)
            assert all(0 <= entry.rows_passed <= entry.rows_read for entry in session.entries)
        waiting.clear()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for n, seed in enumerate(SEEDS):
            Path(corpus, str(n)).write_bytes(seed)
        atheris.Setup([*sys.argv, corpus], fuzz)
        atheris.Fuzz()
