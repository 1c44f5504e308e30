"""Fingerprints of all that decides what a dbt project compiles to: its files, and the variables that they read."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

_NOT_SOURCES = {"target", "logs", "__pycache__"}
_SUFFIXES = (".sql", ".yml", ".yaml", ".md", ".py", ".csv", ".jinja", ".jinja2", ".j2", ".dbtignore")
_VARIABLE = re.compile(rb"""env_var\(\s*["']([\w.-]+)["']""")
_CONFIGURATION = ("dbt_project.yml", "profiles.yml")


@dataclass(frozen=True)
class Fingerprints:
    whole: str
    # Of what any node may depend on without naming it.
    shared: str


def fingerprints(project_dir: Path, variables: Iterable[str]) -> Fingerprints:
    """`variables` adds those whose names are computed, and so are known only from an earlier compile."""
    whole, shared, names = hashlib.sha256(), hashlib.sha256(_reader_version()), set(variables)
    for path in _files(str(project_dir)):
        status = os.stat(path)  # noqa: PTH116
        digest, read = _read(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        (shared if path.endswith(_CONFIGURATION) else whole).update(
            path.removeprefix(str(project_dir)).encode() + digest
        )
        # The profile's variables say only where to connect.
        names |= set() if path.endswith("profiles.yml") else read
    shared.update(repr([(name, os.environ.get(name)) for name in sorted(names)]).encode())
    whole.update(shared.digest())
    return Fingerprints(whole.hexdigest()[:16], shared.hexdigest()[:16])


def _files(project_dir: str) -> Iterator[str]:
    for parent, folders, names in os.walk(project_dir, followlinks=True):
        skipped = _NOT_SOURCES if parent == project_dir else set()
        folders[:] = sorted(name for name in folders if name not in skipped and not name.startswith("."))
        for name in sorted(names):
            if name.endswith(_SUFFIXES) and (not name.startswith(".") or name == ".dbtignore"):
                yield f"{parent}/{name}"


@lru_cache(maxsize=20_000)
def _read(path: str, *version: int) -> tuple[bytes, frozenset[str]]:
    content = Path(path).read_bytes()
    return hashlib.sha256(content).digest(), frozenset(name.decode() for name in _VARIABLE.findall(content))


@cache
def _reader_version() -> bytes:
    """An upgrade that reads manifests differently compiles again."""
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
