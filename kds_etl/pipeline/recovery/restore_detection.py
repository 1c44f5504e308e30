"""Each transaction stamps the warehouse, so that one that was lost or restored is told from the ledger's."""

from contextlib import suppress

from kds_etl.errors import KdsEtlError
from kds_etl.pipeline.recovery.state import SourceState, Stamp
from kds_etl.pipeline.workspace import Workspace
from kds_etl.settings.models import Tenant
from kds_etl.warehouse import duckdb_file
from kds_etl.warehouse.state import WarehouseState

_COMMITS = "stamp:"


class StaleWarehouseError(KdsEtlError):
    """A stage found that the warehouse is not the one that the ledger describes."""

    def __init__(self, stamps: dict[str, Stamp]) -> None:
        super().__init__("The warehouse is an older copy, which lacks rows. The next run refills it.")
        self.stamps = stamps


def read_stamps(stored: WarehouseState | None) -> dict[str, Stamp]:
    """By source."""
    if not stored:
        return {}
    sources = (name.removeprefix(_COMMITS) for name in stored.names() if name.startswith(_COMMITS))
    return {s: Stamp(commits=stored[f"{_COMMITS}{s}"], generation=stored[f"generation:{s}"]) for s in sources}


def lacks_rows(state: SourceState, stamps: dict[str, Stamp]) -> bool:
    return stamps.get(state.source_type, Stamp()).commits < state.stamp.commits


def is_stale(state: SourceState, stamps: dict[str, Stamp]) -> bool:
    """Also if it was reprocessed by a run that the ledger has forgotten."""
    generation = stamps.get(state.source_type, Stamp()).generation
    is_to_be_emptied = state.tables is None and state.generation != state.stamp.generation
    is_foreign = generation not in (state.stamp.generation, state.generation) and not is_to_be_emptied
    return lacks_rows(state, stamps) or (is_foreign and state.stamp.commits > 0)


def require_current(state: SourceState, stored: WarehouseState) -> None:
    if is_stale(state, stamps := read_stamps(stored)):
        raise StaleWarehouseError(stamps)
    state.stamps = stamps


def stamp(state: SourceState, stored: WarehouseState) -> None:
    """Within a transaction. The runner saves `state` once that has committed."""
    commits = (stored[f"{_COMMITS}{state.source_type}"] or 0) + 1
    stored[f"{_COMMITS}{state.source_type}"], stored[f"generation:{state.source_type}"] = commits, state.generation
    state.stamps = read_stamps(stored)


def file_signature(workspace: Workspace, tenant: Tenant) -> tuple[int, int] | None:
    """None for Redshift, and for a DuckDB file that does not exist."""
    if tenant.engine == "duckdb":
        with suppress(FileNotFoundError):
            status = duckdb_file(workspace.root, tenant.id).stat()
            return status.st_size, status.st_mtime_ns
    return None
