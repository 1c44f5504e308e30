"""Makes a workspace from the files that the package carries, and refreshes it after an upgrade."""

import hashlib
import json
import re
from datetime import timedelta
from pathlib import Path

import kds_etl
from kds_etl.errors import UsageError
from kds_etl.ledger.records import utc_now
from kds_etl.settings.loading import SETTINGS_FILE
from kds_etl.sources.registry import REGISTRY

# What each file was when we wrote it, which tells an upgrade whether someone has edited it since.
_RECORD = ".kds_etl_files.json"


def template_root() -> Path:
    """Inside the package when it comes from a wheel, and the repository itself in a clone."""
    package = Path(kds_etl.__file__).parent
    return package / "_workspace" if (package / "_workspace").is_dir() else package.parent


def create_workspace(folder: Path) -> None:
    files = {name: path.read_bytes() for name, path in _shipped_files(folder).items()}
    if (folder / SETTINGS_FILE).exists():
        raise UsageError(f"{folder} is a workspace already. `kds-etl init --upgrade` refreshes its files.")
    if taken := [name for name, content in files.items() if _read(folder / name) not in (None, content)]:
        raise UsageError(f"{folder} already has {', '.join(taken)}. Choose another folder.")
    for name, content in files.items():
        _write(folder / name, content)
    _write_record(folder, {name: _digest(content) for name, content in files.items()})
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("/data/\n/dbt_project/target/\n/dbt_project/logs/\n.tmp_dagster_home*/\n")
    # A week back, so that the first nightly pull is in range and Dagster shows no years of empty partitions.
    first = utc_now().date() - timedelta(days=7)
    settings = (template_root() / SETTINGS_FILE).read_text()
    (folder / SETTINGS_FILE).write_text(re.sub(r"(?m)^(first_business_date = ).*", rf"\g<1>{first}", settings))


def upgrade_workspace(folder: Path) -> dict[str, str]:
    """What happened to each file that differs from this release's."""
    if not (folder / SETTINGS_FILE).exists():
        raise UsageError(f"{folder} is not a workspace: it has no {SETTINGS_FILE}.")
    record: dict[str, str] = json.loads(_read(folder / _RECORD) or "{}")
    origins, outcomes = _shipped_files(folder), {}
    files = {name: path.read_bytes() for name, path in origins.items()}
    names = sorted(files.keys() | record.keys())
    edited = {name for name in names if _is_edited(name, _read(folder / name), files.get(name), record)}
    for name in names:
        ours, theirs = files.get(name), _read(folder / name)
        # A model's SQL and its contract must be of one release.
        partners = {name.rpartition(".")[0] + suffix for suffix in (".sql", ".yml")} & edited
        if theirs != ours and name not in edited and partners:
            outcomes[name] = f"left alone, since {min(partners)} is"
            continue
        if name in edited:
            shipped = f"compare it with {origins[name]}" if ours else "this release no longer has it"
            outcomes[name] = f"{'edited' if theirs is not None else 'removed'} here, so left alone; {shipped}"
            continue
        if theirs != ours:
            _write(folder / name, ours)
            outcomes[name] = "removed" if ours is None else "added" if theirs is None else "refreshed"
        record[name] = _digest(ours)
    _write_record(folder, {name: digest for name, digest in record.items() if digest})
    return outcomes


def _is_edited(name: str, theirs: bytes | None, ours: bytes | None, record: dict[str, str]) -> bool:
    """A model that someone removed stays removed. Dagster's files are always needed."""
    return theirs != ours and _digest(theirs) != record.get(name, "") and (theirs is not None or "/" in name)


def _shipped_files(folder: Path) -> dict[str, Path]:
    """Ours, and the models of the workspace's plug-ins, by their places in the workspace."""
    root = template_root()
    named = {name: root / name for name in ("dagster.yaml", "workspace.yaml")}
    plugins = {f"dbt_project/models/{each.source_type}": each.models for each in REGISTRY.at(folder.resolve())}
    for place, origin in ({"dbt_project": root / "dbt_project"} | plugins).items():
        if origin:
            named |= {f"{place}/{path.relative_to(origin).as_posix()}": path for path in sorted(origin.rglob("*.*"))}
    return {
        n: path
        for n, path in named.items()
        if path.is_file() and not re.match(r"dbt_project/(target/|logs/|\.user)", n)
    }


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _write(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink()
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def _digest(content: bytes | None) -> str:
    """Line endings that git changed on checkout are no edit."""
    return "" if content is None else hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _write_record(folder: Path, record: dict[str, str]) -> None:
    (folder / _RECORD).write_text(json.dumps(record, indent=1, sort_keys=True) + "\n")
