"""What a session tells the sender of a file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Issue:
    """An error on a line sets that row aside. A warning changes nothing."""

    rule: str
    message: str
    remediation: str
    line: int | None = None
    column: str | None = None
    value: str | None = None
    severity: Severity = "error"


class Refusal(Exception):
    """The resumable error: one file is refused whole, and the session goes on with the others."""

    def __init__(self, *issues: Issue) -> None:
        super().__init__(*issues)
        self.issues = issues


def describe(issue: Mapping[str, Any]) -> str:
    """A recorded issue, for a terminal."""
    place = f"{issue['file']}:{issue['line']}" if issue["line"] else issue["file"]
    found = f" Found {issue['value'][:100]!r}." if issue["value"] else ""
    return f"{place}: {issue['severity']}: {issue['message']}{found} [{issue['rule']}]\n  {issue['remediation']}"
