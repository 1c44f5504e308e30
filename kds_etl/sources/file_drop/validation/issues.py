"""What a session tells the sender of a file."""

from dataclasses import dataclass
from typing import Literal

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
