from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from kds_etl.sources.file_drop.validation.contracts import load_catalog
from kds_etl.sources.file_drop.validation.formats import Document
from kds_etl.sources.file_drop.validation.options import ReadOptions
from kds_etl.sources.file_drop.validation.session import Session, Status

shipped_catalog = cache(load_catalog)


@dataclass
class Outcome:
    entries: list
    issues: list
    rows: list
    folder: Path

    @property
    def errors(self):
        return [(issue["rule"], issue["line"]) for issue in self.issues if issue["severity"] == "error"]

    def column(self, name):
        return [row[name] for row in self.rows]


@pytest.fixture
def check(tmp_path):
    """Runs a session on one file's bytes, or on several by name. `contracts` are the files of a user's folder."""

    def run(files, contracts=None, **options):
        for name, text in (contracts or {}).items():
            (path := tmp_path / "contracts" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        catalog = load_catalog(tmp_path / "contracts") if contracts else shipped_catalog()
        files = files if isinstance(files, dict) else {"export": files}
        with Session(catalog, ReadOptions(**options), tmp_path / "out") as session:
            session.run(Document(name, len(content), lambda c=content: c) for name, content in files.items())
            checked = [entry for entry in session.entries if entry.status == Status.CHECKED and not entry.is_reference]
            rows = [row for entry in checked for row in session.passed_rows(entry).to_pylist()]
            return Outcome(session.entries, list(session.issues()), rows, session.folder)

    return run
