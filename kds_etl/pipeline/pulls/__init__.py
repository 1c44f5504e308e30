"""The shared parts of a source that is pulled a location and a day at a time. See docs/adding-a-source.md."""

from kds_etl.pipeline.pulls.adapter import pulled_adapter
from kds_etl.pipeline.pulls.calls import Call
from kds_etl.pipeline.pulls.errors import PullError, RefusalError, UnreadableError
from kds_etl.pipeline.pulls.settings import PullSettings, VariableName
from kds_etl.pipeline.pulls.source import Operation, PulledSource, Record, Row

__all__ = [
    "Call",
    "Operation",
    "PullError",
    "PullSettings",
    "PulledSource",
    "Record",
    "RefusalError",
    "Row",
    "UnreadableError",
    "VariableName",
    "pulled_adapter",
]
