"""The rule, for every source, that a later copy of a day must not take rows or values away unasked.

A copy that would is set aside, until a person replays it with --replace or dismisses it.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from kds_etl.errors import UsageError
from kds_etl.ledger import Ledger
from kds_etl.ledger.packages import DISMISSED
from kds_etl.ledger.records import Decision, FailedPackage
from kds_etl.pipeline.recovery import decisions
from kds_etl.pipeline.workspace import Workspace
from kds_etl.plurals import counted

REPLACE, ADD = "replace", "add"
_CHOICE = "choice"


@dataclass(frozen=True)
class Contents:
    """Of one copy of a location's day. `filled` are the columns that have a value in some row."""

    rows: int
    filled: Collection[str] = ()


def loss(earlier: Iterable[Contents], later: Contents) -> str | None:
    """What would be lost if `later` took the place of `earlier`, as the end of a sentence about `later`."""
    earlier = list(earlier)
    if not later.rows:
        rows = sum(copy.rows for copy in earlier)
        return f"is empty, and would erase {counted(rows, 'row')}" if rows else None
    lacking = dict.fromkeys(name for copy in earlier for name in copy.filled if name not in later.filled)
    return f"has no {' or '.join(lacking)}, and would erase the values that are loaded" if lacking else None


def choices(ledger: Ledger, source_type: str, tenant_id: str) -> dict[str, str]:
    """`replace`, `add` or `dismissed`, by the keys of the packages' `held`."""
    dismissed = ledger.decisions.find(source_type, tenant_id, kind=DISMISSED)
    made = {key: DISMISSED for decision in dismissed for key in decision.value or ()}
    return made | {choice.key: choice.value for choice in ledger.decisions.find(source_type, tenant_id, kind=_CHOICE)}


def decide(workspace: Workspace, package: FailedPackage, choice: str) -> None:
    if not package.tenant_id or not (held := package.details.get("held")):
        raise UsageError(f"The package {package.id} waits for no decision. Replay it without --replace or --add.")
    if choice == ADD and not package.details.get("may_add", True):
        raise UsageError(f"The package {package.id} has the whole day, so give --replace or dismiss it.")
    made = [Decision(_CHOICE, key, choice) for key in held]
    decisions.decide(workspace, package.source_type, package.tenant_id, made, [str(package.raw_batch_id)])
