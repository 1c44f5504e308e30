"""What a verification found."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kds_etl.plurals import counted
from kds_etl.sources.kds_cdc.verify.comparison import Comparison, Difference, Kind
from kds_etl.sources.kds_cdc.verify.plans import Gap

KINDS: tuple[Kind, ...] = ("missing", "extra", "differing")


@dataclass(frozen=True)
class Fix:
    """The advice for the differences of one table, of these kinds, that the log has right or wrong."""

    table: str
    kinds: tuple[Kind, ...]
    is_right_in_log: bool
    advice: str


@dataclass
class Report:
    """The differences stay on disk, and can be listed only while the verification is open."""

    comparisons: list[Comparison]
    gaps: list[Gap]
    fixes: list[Fix] = field(default_factory=list)
    # What was decided about snapshots in doubt.
    decisions: list[str] = field(default_factory=list)

    def counts(self) -> dict[str, dict[Kind, int]]:
        return {c.name: {kind: c.count(f"kind = '{kind}'") for kind in KINDS} for c in self.comparisons}

    def summary(self) -> str:
        """Empty if nothing differs. It names no key."""
        tables = {
            name: ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
            for name, counts in self.counts().items()
        }
        return "; ".join(f"{name}: {text}" for name, text in tables.items() if text)

    def agreement(self) -> str:
        rows = counted(sum(comparison.rows for comparison in self.comparisons), "row")
        return f"No difference in {rows} of {counted(len(self.comparisons), 'table')}."

    def differences(self) -> Iterator[Difference]:
        for comparison in self.comparisons:
            yield from comparison.differences()

    def advice_for(self, difference: Difference) -> str:
        wanted = (difference.table, difference.is_right_in_log)
        return next(
            f.advice for f in self.fixes if (f.table, f.is_right_in_log) == wanted and difference.kind in f.kinds
        )
