"""Compiles the dbt project once for each state of its files, and keeps the last good result."""

import hashlib
import json
import os
import shutil
import subprocess
import time
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from kds_etl.dbt.process import dbt_command, dbt_environment
from kds_etl.dbt.project import Project
from kds_etl.errors import PermanentError

# A failure may be the machine's, such as a full disk, so it is not remembered for ever.
_RETRY_FAILURE_AFTER_SECONDS = 300
_KEPT_COMPILES = 5
_NOT_SOURCES = {"target", "logs", "__pycache__"}


class Compiler:
    def __init__(self, project_dir: Path, cache_dir: Path) -> None:
        self._project_dir = project_dir
        self._cache_dir = cache_dir

    def fingerprint(self) -> str:
        digest = hashlib.sha256(_reader_version())
        for parent, folders, names in os.walk(self._project_dir, followlinks=True):
            folder = Path(parent)
            skipped = _NOT_SOURCES if folder == self._project_dir else set()
            folders[:] = sorted(name for name in folders if name not in skipped and not name.startswith("."))
            for name in sorted(names):
                if name.endswith((".sql", ".yml", ".yaml", ".md", ".py", ".csv")) and not name.startswith("."):
                    digest.update(f"\0{parent.removeprefix(str(self._project_dir))}/{name}\0".encode())
                    digest.update((folder / name).read_bytes())
        return digest.hexdigest()[:16]

    def is_compiled(self, engine: str) -> bool:
        return (self._cache_dir / engine / self.fingerprint()).is_dir()

    def known(self, engine: str) -> Project | None:
        """As `project`, but None where that would have to compile or wait."""
        folder = self._cache_dir / engine / self.fingerprint()
        if folder.is_dir():
            return _load(folder)
        failure = folder.with_name("failure.txt")
        fingerprint, _, error = failure.read_text().partition("\n") if failure.exists() else ("", "", "")
        return replace(self.last_good(engine), error=error) if fingerprint == folder.name else None

    def project(self, engine: str) -> Project:
        """The project as its files are now or, if they do not compile, the last good one with dbt's `error`."""
        home = self._cache_dir / engine
        while not (folder := home / self.fingerprint()).is_dir():
            home.mkdir(parents=True, exist_ok=True)
            failure = home / "failure.txt"
            with FileLock(home / "compile.lock"):
                if failure.exists() and failure.stat().st_mtime > time.time() - _RETRY_FAILURE_AFTER_SECONDS:
                    fingerprint, _, error = failure.read_text().partition("\n")
                    if fingerprint == folder.name:
                        return replace(self.last_good(engine), error=error)
                try:
                    self._compile(engine, folder)
                except PermanentError as error:
                    failure.write_text(f"{folder.name}\n{error}")
                    return replace(self.last_good(engine), error=str(error))
        if folder != self._newest(engine)[0]:
            # The files were changed back to an earlier state.
            os.utime(folder / "project.json")
        return _load(folder)

    def last_good(self, engine: str) -> Project:
        return next(map(_load, self._newest(engine)), Project())

    def _newest(self, engine: str) -> list[Path]:
        found = (self._cache_dir / engine).glob("[0-9a-f]*/project.json")
        return [path.parent for path in sorted(found, key=lambda path: -path.stat().st_mtime_ns)]

    def _compile(self, engine: str, folder: Path) -> None:
        if folder.is_dir():
            return
        manifest = self._run_dbt(engine, folder.with_name("work"))
        project = self._read(engine, manifest, folder.name)
        if self.fingerprint() != folder.name:
            return
        partial = folder.with_name("partial")
        partial.mkdir(exist_ok=True)
        shutil.copyfile(manifest, partial / "manifest.json")
        (partial / "project.json").write_bytes(_codec().dump_json(project))
        partial.rename(folder)
        for old in self._newest(engine)[_KEPT_COMPILES:]:
            shutil.rmtree(old)

    def _run_dbt(self, engine: str, work: Path) -> Path:
        if not (self._project_dir / "dbt_project.yml").exists():
            raise PermanentError(f"{self._project_dir} has no dbt_project.yml.")
        arguments = ["compile", "--quiet", "--no-use-colors", "--no-introspect", "--no-populate-cache"]
        arguments += ["--log-level-file", "none", "--exclude", "resource_type:unit_test"]
        # A folder for each compile: dbt outlives a killed run, and must not write into the next one's.
        output = work / str(os.getpid())
        shutil.rmtree(work, ignore_errors=True)
        done = subprocess.run(
            dbt_command([*arguments, "--vars", "{kds_etl_executor: true}"]),
            env=dbt_environment(self._project_dir, output, engine),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise PermanentError((done.stdout + done.stderr).strip() or f"dbt exited with {done.returncode}.")
        return output / "target" / "manifest.json"

    def _read(self, engine: str, path: Path, fingerprint: str) -> Project:
        from kds_etl.dbt.contract_check import describe
        from kds_etl.dbt.manifest import Manifest

        manifest = Manifest(json.loads(path.read_bytes()))
        models = manifest.models()
        tests = tuple(manifest.tests(models))
        project = Project(fingerprint, None, tuple(manifest.staging_tables()), tuple(models), tests)
        if engine == "duckdb":
            return describe(project)
        described = self.project("duckdb")
        if described.error:
            raise PermanentError(described.error)
        columns = {model.name: model.columns for model in described.models}
        return replace(project, models=tuple(replace(m, columns=columns.get(m.name, m.columns)) for m in models))


@cache
def _reader_version() -> bytes:
    """An upgrade that reads manifests differently compiles again."""
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


@cache
def _codec() -> TypeAdapter[Project]:
    return TypeAdapter(Project)


@lru_cache(maxsize=4)
def _load(folder: Path) -> Project:
    return replace(_codec().validate_json((folder / "project.json").read_bytes()), folder=folder)
