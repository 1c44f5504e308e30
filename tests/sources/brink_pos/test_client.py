from concurrent.futures import ThreadPoolExecutor

import pytest
from lxml import etree

from kds_etl.errors import UsageError
from kds_etl.identity import Stage
from kds_etl.pipeline.pulls import Call, PullError
from kds_etl.pipeline.pulls.pacing import Pacer
from kds_etl.sources.brink_pos.operations import ORDERS
from tests.support.brink import ACCESS, DAY, Answer, envelope, order, pull, refusal, result

SALES = "http://www.brinksoftware.com/webservices/sales/v2"
GOOD = result(f"<ResultCode>0</ResultCode><Orders>{order(1)}</Orders>")
FAULT = envelope("<s:Fault><faultcode>s:Server</faultcode><faultstring>It broke</faultstring></s:Fault>")


def get_orders(site, **changes):
    workspace = site.workspace
    settings = workspace.settings.tenant("acme").brink_pos.model_copy(update=changes)
    return Call(settings, "7", DAY, ORDERS, Pacer(workspace.ledger, "brink_pos", "acme", settings)).make()


def test_a_request_is_soap_1_1_with_its_members_in_sequence_and_tokens_only_in_headers(site, brink):
    get_orders(site)
    [call] = brink.calls
    assert (call.path, call.headers["SOAPAction"]) == ("/Sales2.svc", f'"{SALES}/ISalesWebService2/GetOrders"')
    assert (call.headers["Content-Type"], call.headers["AccessToken"]) == ("text/xml; charset=utf-8", ACCESS)
    path = f"{{http://schemas.xmlsoap.org/soap/envelope/}}Body/{{{SALES}}}GetOrders/{{{SALES}}}request"
    assert [(etree.QName(member).localname, member.text) for member in etree.fromstring(call.body).find(path)] == [
        ("BusinessDate", "2026-03-03T00:00:00"),
        ("ExcludeOpenOrders", "false"),
        ("PriceRollUp", "RollUp"),
    ]


@pytest.mark.parametrize(
    ("answer", "calls", "named"),
    [
        (refusal(1), 3, "unknown error"),
        (refusal(3), 3, "server unavailable"),
        (Answer(status=429), 3, "HTTP 429"),
        (Answer("<html>Busy", 503), 3, "HTTP 503"),
        (Answer(FAULT, 500), 3, "It broke"),
        (Answer(GOOD[:-30]), 3, "not whole XML"),
        (Answer(""), 3, "not whole XML"),
        (Answer(GOOD, headers={"Content-Length": 9999}), 3, "no reply"),
        (refusal(2), 1, "invalid request"),
        (refusal(4), 1, "access denied"),
        (Answer(refusal(4).body, 500), 1, "access denied"),
        (Answer(GOOD, 401), 1, "HTTP 401"),
        (Answer(status=307, headers={"Location": "/elsewhere"}), 1, "HTTP 307"),
        (Answer("<html><body>Sign in</body></html>"), 1, "no ResultCode"),
        (Answer(result("<Orders/>")), 1, "no ResultCode"),
        (Answer(result("<ResultCode>0</ResultCode>")), 1, "no Orders"),
        (Answer(result("<ResultCode>0</ResultCode><Orders><Check/></Orders>")), 1, "holds no Order"),
    ],
)
def test_an_error_is_named_and_retried_only_if_it_may_pass(site, brink, answer, calls, named):
    brink.script["7", "GetOrders"] = [answer] * 9
    with pytest.raises(PullError, match=named):
        get_orders(site)
    assert len(brink.calls) == calls


def test_a_success_with_no_orders_is_an_empty_day_unless_they_are_nil(site, brink):
    brink.script["7", "GetOrders"] = [Answer(result('<Orders i:nil="true"/><ResultCode>0</ResultCode>'))] * 9
    with pytest.raises(PullError, match="Orders is nil"):
        get_orders(site)
    brink.script["7", "GetOrders"] = [Answer(result("<Orders/><ResultCode>0</ResultCode>"))]
    assert get_orders(site).marks == []


def test_a_retry_follows_a_time_out_and_waits_as_long_as_the_server_asks(site, brink):
    brink.script["7", "GetOrders"] = [Answer(GOOD, delay=3), Answer(status=429, headers={"Retry-After": 1})]
    assert get_orders(site, timeout_seconds=0.5).marks == []
    assert brink.calls[2].at - brink.calls[1].at >= 1


def test_entities_are_refused_and_a_reply_has_a_size_limit(site, brink, tmp_path, monkeypatch):
    (tmp_path / "private").write_text("private words")
    doctype = f'<!DOCTYPE s:Envelope [<!ENTITY x SYSTEM "{(tmp_path / "private").as_uri()}">]>'
    brink.script["7", "GetOrders"] = [Answer(doctype + refusal(4, "&x;").body), Answer(GOOD)]
    with pytest.raises(PullError, match="DOCTYPE"):
        get_orders(site)
    monkeypatch.setattr("kds_etl.pipeline.pulls.calls.MOST_REPLY_BYTES", 100)
    with pytest.raises(PullError, match="larger than 100 bytes"):
        get_orders(site)


def test_the_spacing_holds_between_runs_and_retries(site, brink):
    brink.script["7", "GetOrders"] = [refusal(3)]
    get_orders(site, seconds_between_calls=0.3)
    get_orders(site, seconds_between_calls=0.3)
    first, retry, second = (call.at for call in brink.calls)
    assert min(retry - first, second - retry) >= 0.3


def test_tenants_on_one_server_share_five_calls_at_once(site, brink):
    options = {"extra": "seconds_between_calls = 0\nkitchen_times = false"}
    site.configure(brink.settings("acme", range(6), **options) + brink.settings("zed", range(6, 12), **options))
    brink.delay = 0.15
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: pull(site, tenant_id=name, stages=[Stage.EXTRACT_RAW]), ["acme", "zed"]))
    assert 1 < brink.most_active <= 5
    assert {call.operation for call in brink.calls} == {"GetOrders", "GetDestinations", "GetItems"}


@pytest.mark.parametrize(("token", "named"), [("", "BRINK_7 is not set"), ("two\nlines", "BRINK_7 has spaces")])
def test_a_missing_or_mangled_token_names_its_variable(site, brink, monkeypatch, token, named):
    monkeypatch.setenv("BRINK_7", token)
    with pytest.raises(PullError, match=named):
        get_orders(site)
    assert not brink.calls


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("http://127.0.0.1", "http://brink.example", "https URL"),
        ("http://127.0.0.1", "https://me:hunter2@brink.example", "no login"),
        ("BRINK_ACCESS", "hunter2==", "not the token"),
        ("BRINK_8", "BRINK_7", "count twice"),
        ("seconds_between_calls = 0", "poll_minutes = 25", "divides 60"),
    ],
)
def test_unsafe_settings_are_refused_without_being_repeated(site, old, new, named):
    site.edit("kds_etl.toml", old, new)
    with pytest.raises(UsageError, match=named) as raised:
        site.registry.open(site.root)
    assert "hunter2" not in str(raised.value)
