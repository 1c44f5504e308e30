"""The brink_pos adapter."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from kds_etl.pipeline.personal.fields import blank_fields
from kds_etl.pipeline.personal.rewriting import rewrite
from kds_etl.pipeline.pulls import PulledSource, pulled_adapter
from kds_etl.pipeline.pulls.replies import RawReply
from kds_etl.sources.brink_pos.operations import OPERATIONS, ORDERS
from kds_etl.sources.brink_pos.settings import SOURCE, BrinkSettings
from kds_etl.sources.brink_pos.trace import trace


def _strip_orders(key: str, fields: Collection[str], content: bytes) -> bytes:
    """In the other replies, a Name is that of a menu item or a queue."""
    return rewrite(content, partial(blank_fields, fields)) if RawReply.at(key).operation == ORDERS.name else content


BRINK = PulledSource(
    SOURCE, "Orders and kitchen bumps from PAR Brink POS.", BrinkSettings, OPERATIONS, "xml", version=2
)
BRINK_POS = replace(
    pulled_adapter(BRINK),
    trace=trace,
    personal_fields=(
        *("Name", "Note", "Notes", "CustomerId", "CustomerMaskedAccountNumber"),
        *("CardNumber", "CardToken", "AuthCode", "Details", "EmployeeId", "ApproverEmployeeId"),
    ),
    strip_fields=_strip_orders,
)
