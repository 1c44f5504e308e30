"""Keeps the graph and the schedules of `kds-etl dev` in step with the workspace's files. Runs read those anyway."""

import logging
import threading
import time

import requests

from kds_etl.errors import KdsEtlError
from kds_etl.orchestration.table_assets import TableAssets
from kds_etl.pipeline.registry import Registry
from kds_etl.pipeline.workspace import Workspace

_POLL_SECONDS = 2
_RELOAD = 'mutation { reloadRepositoryLocation(repositoryLocationName: "kds_etl") { __typename } }'


def reload_on_changes(workspace: Workspace, registry: Registry, url: str) -> None:
    """Watches in the background, for as long as this process lives."""
    threading.Thread(target=_watch, args=(workspace, registry, url), daemon=True).start()


def _watch(loaded: Workspace, registry: Registry, url: str) -> None:
    session, reported = requests.Session(), ""
    # The server is on loopback, which a proxy cannot reach.
    session.trust_env = False
    while True:
        time.sleep(_POLL_SECONDS)
        try:
            current = registry.open(loaded.root)
            # A project that does not compile keeps its last good fingerprint.
            if _shown(current) != _shown(loaded):
                TableAssets(current.project())
                session.post(f"{url}/graphql", json={"query": _RELOAD}, timeout=300).raise_for_status()
                loaded = current
            current.project().require_compiled()
            reported = ""
        except requests.ConnectionError:
            # The server is still starting.
            continue
        except (KdsEtlError, OSError) as error:
            if str(error) != reported:
                logging.getLogger(__name__).warning("The UI keeps its last good definitions. %s", error)
            reported = str(error)


def _shown(workspace: Workspace) -> object:
    return workspace.project().fingerprint, workspace.settings.model_dump()
