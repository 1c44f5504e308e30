"""What the demo shows at its end. Every figure is read from the curated views."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from shlex import quote
from typing import Any

from kds_etl.demo.scenario import BRINK_TENANT
from kds_etl.pipeline.readers import read_rows
from kds_etl.pipeline.workspace import Workspace

# A station stands out when more than this share of its tickets is late.
_TOO_MANY_LATE = 0.18

_SPEED = """
select location_id, station, count(*), quantile_cont(ticket_seconds, 0.5), quantile_cont(ticket_seconds, 0.9),
    max(target_seconds), avg(is_late::integer)
from curated.kitchen_tickets
group by location_id, station, is_expo
order by location_id, is_expo, station
"""
_SALES = """
select daypart, count(*), sum(net_sales), quantile_cont(kitchen_seconds, 0.5), mode(last_prep_station)
from curated.order_fulfillment
where tickets > 0
group by daypart
order by min(opened_at_local::time)
"""


def tables(workspace: Workspace) -> Iterator[tuple[str, list[str], list[tuple[Any, ...]]]]:
    """Titles, column names and rows."""
    for tenant in workspace.settings.tenants.values():
        rows = [
            (tenant.locations[location].name, station, tickets, *map(_clock, seconds), _share_late(late))
            for location, station, tickets, *seconds, late in read_rows(workspace, tenant, _SPEED)[1]
        ]
        columns = ["location", "station", "tickets", "median", "p90", "target", "late"]
        yield f"{tenant.id}: speed of service, from fire to bump", columns, rows
    sales = read_rows(workspace, workspace.settings.tenant(BRINK_TENANT), _SALES)[1]
    yield (
        f"{BRINK_TENANT}: Brink's sales beside kitchen times",
        ["daypart", "orders", "net sales", "median in kitchen", "most often last"],
        [(daypart, orders, round(net, 2), _clock(seconds), last) for daypart, orders, net, seconds, last in sales],
    )


def next_steps() -> list[str]:
    """Shell commands, for once KDS_ETL_HOME names the demo's workspace."""
    # `make demo` leaves the command in a virtual environment that is not on the PATH.
    command = "kds-etl" if shutil.which("kds-etl") else quote(str(Path(sys.argv[0]).absolute()))
    return [
        f"{command} dev    # lineage, partitions and runs, at http://127.0.0.1:3000",
        f'{command} query --tenant {BRINK_TENANT} "select * from curated.order_fulfillment limit 5"',
        f"{command} batches --tenant {BRINK_TENANT}",
        f"{command} init my-workspace    # for your own data",
    ]


def _clock(seconds: float) -> str:
    return "{:2}:{:02}".format(*divmod(round(seconds), 60))


def _share_late(share: float) -> str:
    return f"{share:4.0%}" + ("  <- slow" if share > _TOO_MANY_LATE else "")
