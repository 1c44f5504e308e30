"""Tells a difference from a change that is still on its way."""

import time
from collections.abc import Callable, Sequence
from datetime import datetime

from kds_etl.errors import KdsEtlError
from kds_etl.pipeline.adapter import CatchUp
from kds_etl.sources.kds_cdc.origins import Origin
from kds_etl.sources.kds_cdc.verify.comparison import MOST_LOOKUPS, Comparison
from kds_etl.sources.kds_cdc.verify.database import Database

# For each captured table and origin: how many changes are staged, and when the newest streamed one committed.
Progress = dict[tuple[str, str], tuple[int, datetime | None]]

# Once the source has been seen to change, a silence is more likely a connector that is slow than one that is done.
_BUSY_FACTOR = 4
_GIVE_UP_FACTOR = 60
_LOOKS_PER_WAIT = 5


def wait_for_stability(
    comparisons: Sequence[Comparison],
    servers: Sequence[Database],
    catch_up: CatchUp,
    progress: Callable[[], Progress],
    before: Progress,
    wait_seconds: float,
) -> None:
    """Returns once every key that still differs has stayed the same on both sides while the pipeline caught up.

    It has caught up with a connector that has delivered a later commit than the comparison, or has gone quiet.
    """
    started = since = time.monotonic()
    compared_at = max(server.now() for server in servers)
    heard: dict[str, float] = {}
    while open_ones := [comparison for comparison in comparisons if comparison.count()]:
        time.sleep(wait_seconds / _LOOKS_PER_WAIT)
        now = time.monotonic()
        is_drained = catch_up()
        latest = progress()
        heard |= {_connector(key): time.monotonic() for key in latest if latest[key] != before.get(key)}
        # By what was staged before this round: another process may have staged more since, and not yet curated it.
        ahead = {_connector(key) for key, (_, newest) in before.items() if newest and newest > compared_at}
        before = latest
        is_busy = bool(heard) or any(comparison.changing for comparison in comparisons)
        silence = wait_seconds * (_BUSY_FACTOR if is_busy else 1)
        waits = [now - at >= silence for connector, at in heard.items() if connector not in ahead]
        is_caught_up = is_drained and all(waits) and now - since >= (wait_seconds if heard else silence)
        due = [comparison for comparison in open_ones if is_caught_up or comparison.count() <= MOST_LOOKUPS]
        changing = sum(comparison.changing for comparison in comparisons)
        unmoved = [comparison.compare_again() for comparison in due]
        if not all(unmoved):
            since, compared_at = time.monotonic(), max(server.now() for server in servers)
        elif is_caught_up and (is_busy or changing == sum(comparison.changing for comparison in comparisons)):
            return
        if now - started > max(wait_seconds, 1) * _GIVE_UP_FACTOR and any(c.count() for c in open_ones):
            raise KdsEtlError(
                f"After {now - started:.0f} s the connector is still sending older changes or a snapshot, so "
                "differences cannot be told from changes on their way. Verify again once it has caught up."
            )


def _connector(key: tuple[str, str]) -> str:
    """Its tables share one log, so a later commit in any of them vouches for all."""
    origin = Origin.parse(key[1])
    return origin._replace(schema="", table="").text
