"""Brink's SOAP 1.1 operations: how each is asked for, and how a reply is told from an error."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from io import BytesIO
from typing import TYPE_CHECKING

from kds_etl.pipeline.pulls import PullError, RefusalError

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

ENVELOPE = "http://schemas.xmlsoap.org/soap/envelope/"
XSI = "{http://www.w3.org/2001/XMLSchema-instance}"
_NIL = f"{XSI}nil"
_RESULT_CODES = {"1": "unknown error", "2": "invalid request", "3": "server unavailable", "4": "access denied"}
_TRANSIENT_CODES = ("1", "3")


@dataclass(frozen=True)
class Service:
    path: str
    namespace: str
    contract: str


_NAMESPACES = "http://www.brinksoftware.com/webservices"
_SALES = Service("Sales2.svc", f"{_NAMESPACES}/sales/v2", "ISalesWebService2")
_KITCHEN = Service("Kitchen.svc", f"{_NAMESPACES}/kitchen/v1", "IKitchenWebService")
_SETTINGS = Service("Settings2.svc", f"{_NAMESPACES}/settings/v2", "ISettingsWebService2")


@dataclass(frozen=True)
class Method:
    name: str
    service: Service
    collection: str
    # The element of each record. None takes every child of the collection.
    record: str | None = None
    # The request's members. WCF silently skips one that is out of its sequence.
    members: str | None = None

    @property
    def action(self) -> str:
        return f'"{self.service.namespace}/{self.service.contract}/{self.name}"'

    def request(self, day: date) -> bytes:
        request = "" if self.members is None else f"<request>{self.members.format(day=day)}</request>"
        call = f'<{self.name} xmlns="{self.service.namespace}">{request}</{self.name}>'
        return f'<s:Envelope xmlns:s="{ENVELOPE}"><s:Body>{call}</s:Body></s:Envelope>'.encode()


_DAY = "<BusinessDate>{day}T00:00:00</BusinessDate>"
_WHOLE_DAY = f"{_DAY}<ExcludeOpenOrders>false</ExcludeOpenOrders><PriceRollUp>RollUp</PriceRollUp>"
ORDERS = Method("GetOrders", _SALES, "Orders", "Order", _WHOLE_DAY)
BUMPS = Method("GetOrderBumpTimes", _KITCHEN, "OrderBumpTimes", "OrderBumpTime", _DAY)
DESTINATIONS = Method("GetDestinations", _SETTINGS, "Collection")
ITEMS = Method("GetItems", _SETTINGS, "Collection", members="")
QUEUES = Method("GetKitchenQueues", _SETTINGS, "Collection")


def records(method: Method, reply: bytes, *, refuses_nil: bool = False) -> Iterator["Element"]:
    """Each record in turn, emptied once the next is asked for, so that a large reply needs little memory.

    Raises PullError unless the reply is whole and a success, which is known only at its end.
    """
    from lxml import etree

    place = [method.collection, f"{method.name}Result", f"{method.name}Response", "Body", "Envelope"]
    tag = f"{{*}}{method.record or '*'}"
    parser = etree.iterparse(
        BytesIO(reply), tag=tag, resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    found = False
    try:
        for _, element in parser:
            if [local_name(ancestor.tag) for ancestor in element.iterancestors()] == place:
                found = True
                yield element
                element.clear()
    except etree.XMLSyntaxError as error:
        # The parser's own message may quote the reply.
        raise PullError(f"the reply is not whole XML (line {error.lineno})", is_transient=True) from None
    collection = _collection(method, parser.root)
    if refuses_nil and collection.get(_NIL) in ("true", "1"):
        raise PullError(f"the reply's {method.collection} is nil, where a quiet day's is empty", is_transient=True)
    if len(collection) and not found:
        raise PullError(f"the reply's {method.collection} holds no {method.record}, but other elements")


@lru_cache(maxsize=1024)
def local_name(tag: object) -> str:
    return str(tag).rpartition("}")[2]


def _collection(method: Method, envelope: "Element") -> "Element":
    if envelope.getroottree().docinfo.doctype:  # type: ignore[attr-defined]
        raise PullError("the reply has a DOCTYPE, which SOAP forbids. Check the url")
    if (fault := envelope.find("{*}Body/{*}Fault")) is not None:
        raise RefusalError(f"SOAP fault: {fault.findtext('{*}faultstring')}", is_transient=True)
    result = envelope.find(f"{{*}}Body/{{*}}{method.name}Response/{{*}}{method.name}Result")
    if result is None or not (code := (result.findtext("{*}ResultCode") or "").strip()):
        raise PullError("the reply has no ResultCode. Check the url")
    if code != "0":
        said = f": {message}" if (message := result.findtext("{*}Message")) else ""
        meaning = _RESULT_CODES.get(code, "undocumented")
        raise RefusalError(f"result code {code}, {meaning}{said}", is_transient=code in _TRANSIENT_CODES)
    if (collection := result.find(f"{{*}}{method.collection}")) is None:
        raise PullError(f"the reply has no {method.collection}")
    return collection
