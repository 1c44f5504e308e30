"""Compiles the dbt project once for each state of its files, and keeps the last good result."""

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

from kds_etl.dbt.process import dbt_environment, program_command
from kds_etl.dbt.project import Project
from kds_etl.dbt.project_files import Fingerprints, fingerprints
from kds_etl.errors import PermanentError

# A failure may be the machine's, such as a full disk, so it is not remembered for ever.
_RETRY_FAILURE_AFTER_SECONDS = 300
_KEPT_COMPILES = 5


class Compiler:
    def __init__(self, project_dir: Path, cache_dir: Path) -> None:
        self._project_dir = project_dir
        self._cache_dir = cache_dir

    def fingerprint(self) -> str:
        return self._fingerprints().whole

    def _fingerprints(self) -> Fingerprints:
        found = self._cache_dir / "duckdb" / "work" / "variables.json"
        return fingerprints(self._project_dir, json.loads(found.read_bytes()) if found.exists() else ())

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
            # A file changed meanwhile, so the kept SQL may be of either state.
            manifest.with_name("compiled_sql.json").unlink()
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
        work.mkdir(exist_ok=True)
        done = subprocess.run(
            program_command("compile", work, self._fingerprints().shared),
            env=dbt_environment(self._project_dir, work, engine),
            cwd=self._project_dir,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise PermanentError(done.stderr.strip() or f"dbt exited with {done.returncode}.")
        return work / "manifest.json"

    def _read(self, engine: str, path: Path, fingerprint: str) -> Project:
        from kds_etl.dbt.contract_check import describe
        from kds_etl.dbt.manifest import Manifest

        manifest = Manifest(json.loads(path.read_bytes()))
        models = manifest.models()
        tests = tuple(manifest.tests(models))
        project = Project(
            fingerprint, None, tuple(manifest.staging_tables()), tuple(models), tests, manifest.ordinary()
        )
        if engine == "duckdb":
            return describe(project)
        described = self.project("duckdb")
        if described.error:
            raise PermanentError(described.error)
        columns = {model.name: model.columns for model in described.models}
        return replace(project, models=tuple(replace(m, columns=columns.get(m.name, m.columns)) for m in models))


@cache
def _codec() -> TypeAdapter[Project]:
    return TypeAdapter(Project)


@lru_cache(maxsize=4)
def _load(folder: Path) -> Project:
    return replace(_codec().validate_json((folder / "project.json").read_bytes()), folder=folder)
