"""Failed packages. Their ids follow from their content, so recording one twice records it once."""

from collections.abc import Sequence
from dataclasses import asdict

import sqlalchemy as sa

from kds_etl.errors import UsageError
from kds_etl.ledger.database import upsert
from kds_etl.ledger.records import FailedPackage, Pass
from kds_etl.ledger.tables import decisions, failed_packages

REPLAYED, DISMISSED = "replayed", "dismissed"
_package = failed_packages.c


class Packages:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def find(self, **equal: object) -> list[FailedPackage]:
        """Packages, resolved or not, whose fields have the given values, oldest first."""
        query = sa.select(failed_packages).filter_by(**equal).order_by(_package.created_at, _package.id)
        with self._engine.connect() as connection:
            return [FailedPackage(**row) for row in connection.execute(query).mappings()]

    def unresolved(self, **equal: object) -> list[FailedPackage]:
        return self.find(resolution=None, **equal)

    def get(self, package_id: str) -> FailedPackage:
        if not (found := self.find(id=package_id)):
            raise UsageError(f"There is no failed package {package_id!r}. `kds-etl failed list` shows them.")
        return found[0]

    def add(self, packages: Sequence[FailedPackage]) -> None:
        if packages:
            with self._engine.begin() as connection:
                self._upsert(connection, packages)

    def resolve(self, package_id: str, resolution: str) -> None:
        with self._engine.begin() as connection:
            connection.execute(failed_packages.update().filter_by(id=package_id).values(resolution=resolution))

    def replace(self, connection: sa.Connection, stage: str, done: Pass) -> None:
        """A stage's latest pass over a raw batch decides what stays set aside from it."""
        earlier = failed_packages.update().filter_by(stage=stage, resolution=None)
        if done.only_tables is not None:
            earlier = earlier.where(_package.details["table"].as_string().in_(list(done.only_tables)))
        connection.execute(earlier.where(_package.raw_batch_id.in_(list(done.counts))).values(resolution=REPLAYED))
        if done.packages:
            self._upsert(connection, done.packages)
            # After the ledger was rebuilt, a dismissal is known before its package is.
            dismissed = sa.select(decisions.c.key).filter_by(kind=DISMISSED)
            is_dismissed = _package.id.in_([package.id for package in done.packages]) & _package.id.in_(dismissed)
            connection.execute(failed_packages.update().where(is_dismissed).values(resolution=DISMISSED))

    @staticmethod
    def _upsert(connection: sa.Connection, packages: Sequence[FailedPackage]) -> None:
        # A person's decision stands. Only what a replay had cleared comes back.
        resolution = sa.func.nullif(_package.resolution, REPLAYED)
        for package in packages:
            values = asdict(package)
            fresh = {name: values[name] for name in ("reason", "count", "files", "details")}
            connection.execute(upsert(connection.engine, failed_packages, values, fresh | {"resolution": resolution}))
