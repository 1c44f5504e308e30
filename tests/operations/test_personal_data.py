"""Forgetting one name, and stripping all of them once they are old."""

import io
import json
import zipfile
from datetime import timedelta
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kds_etl.lake import packs
from kds_etl.operations import personal_data
from kds_etl.pipeline.personal.fields import blank_fields
from kds_etl.pipeline.personal.names import Forgotten, blank_names
from kds_etl.pipeline.personal.rewriting import rewrite
from tests.support import exports
from tests.support.brink import order, pull, serving, xml
from tests.support.changes import postgres, sns, ticket
from tests.support.exports import ORDERS, as_csv, as_xlsx, as_zip
from tests.support.mishaps import lose_ledger

NAME, SURNAME = "Zoë Quillfeather", "Quillfeather"
SOURCES = '[tenants.acme.kds_cdc]\ndatabases = ["acme"]\n[tenants.acme.file_drop]\n'


def served(number, amount="1.00"):
    return [ORDERS, [*exports.order(number)[:3], NAME, amount, "0.10"]]


def parquet(rows):
    pq.write_table(pa.Table.from_pylist([dict(zip(*rows, strict=True))]), content := io.BytesIO())
    return content.getvalue()


FILES = {
    "a.zip": as_zip({"a.csv": as_csv(served(1), "cp1252"), "b.xlsx": as_xlsx(data=served(2))}),
    "c.txt": as_csv(served(3), "utf-16", delimiter="\t"),
    "d.parquet": parquet(served(4)),
}


def has_name(content):
    if content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return any(has_name(archive.read(member)) for member in archive.infolist())
    if content.startswith(b"PAR1"):
        return SURNAME in str(pq.read_table(io.BytesIO(content)).to_pylist())
    return SURNAME.encode() in content.replace(b"\0", b"")


def holders(site):
    paths = (path for path in site.root.glob("data/**/*") if path.is_file() and has_name(path.read_bytes()))
    return {"/".join(path.relative_to(site.root / "data").parts[:3]) for path in paths}


def rows(site):
    selects = ("* from sales_daily", "* exclude (_etl_batch_id) from kds_ticket_history", "kind, name from brink_names")
    return [site.rows(f"select {select} order by all") for select in selects]


def load(site, files):
    for name, content in files.items():
        (path := site.root / "data/dropbox/acme" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return site.run("file_drop")


@pytest.fixture(scope="module")
def loaded(new_site):
    with serving() as brink:
        site = new_site(settings := brink.settings(locations="7") + SOURCES)
        site.settings, site.brink = settings, brink
        brink.set("7", "GetOrders", order(1, Name=NAME, Payments=xml("OrderPayment", Id=1, CardHolderName=NAME)))
        brink.set("7", "GetItems", xml("Item", Id=1, Name="Caesar salad"))
        pull(site)
        site.send([sns(ticket("c", 1, 1, guest_name=NAME)), ticket("c", 2, 2, guest_name=NAME, recall_count="many")])
        site.run()
        load(site, FILES)
        lake = site.workspace.lake
        for folder in {packs.folder_of(key) for key in lake.keys("raw")} - {None}:
            packs.pack(lake, folder, lake.keys(folder))
        yield site


def assert_whole(site, before):
    lose_ledger(site)
    site.cli("recover")
    assert rows(site) == before
    assert "is a copy of" in str([result.warnings for result in load(site, {"again.zip": FILES["a.zip"]})])


def test_a_forgotten_name_is_nowhere_now_or_later_and_the_rows_stay(loaded, new_site):
    site = new_site(loaded.settings, like=loaded.root)
    site.send([ticket("c", 3, 3, db="nobody", guest_name=NAME)])
    site.run()
    load(site, {"shifted.csv": as_csv(served(9, amount=NAME))})
    site.cli("validate", next(site.root.glob("data/lake/raw/**/*shifted.csv")), status=1)
    assert len(holders(site)) == 8
    before = rows(site)
    assert "Blanked it in" in site.cli("forget", "--tenant", "acme", "ZOE quillfeather").out
    assert holders(site) == set()
    assert_whole(site, before)
    site.send([ticket("c", 4, 4, guest_name=NAME), ticket("c", 5, 5, db="nobody", guest_name=NAME)])
    site.run()
    loaded.brink.set("7", "GetOrders", order(1, Name="Quillfeather, Zo&#235;"))
    pull(site)
    assert (holders(site), len(site.rows("from kds_tickets"))) == (set(), 2)


@pytest.mark.parametrize(
    ("text", "named"), [("Caesar", "brink_pos.names.name"), ("May", "a date"), ("Amount", "a header")]
)
def test_text_that_rows_depend_on_is_refused(loaded, text, named):
    assert named in loaded.cli("forget", "--tenant", "acme", text, status=2).err


def test_a_name_in_a_loaded_note_is_reported(new_site):
    site = new_site('[tenants.acme]\ntimezone = "UTC"\n' + SOURCES)
    site.send([postgres("c", 1, 1, note=f"For {NAME}")])
    site.run()
    assert "kds_cdc.ticket_items.note" in site.cli("forget", "--tenant", "acme", NAME).out


def test_old_input_loses_its_personal_fields_and_nothing_else(loaded, new_site, monkeypatch):
    site = new_site("[retention]\nkeep_personal_days = 30\n" + loaded.settings, like=loaded.root)
    before = rows(site)
    site.cli("compact")
    assert holders(site) == {"lake/raw/kds_cdc", "lake/failed/kds_cdc", "lake/raw/file_drop"}
    monkeypatch.setattr(personal_data, "utc_now", lambda now=personal_data.utc_now: now() + timedelta(days=30))
    site.cli("compact")
    assert holders(site) == set()
    assert_whole(site, before)


@pytest.mark.parametrize(
    ("name", "text", "blanked"),
    [
        ("Person 2", "2,Person 2,Person 21,2, Person", "2,*** ***,Person 21,2, Person"),
        ("Ann O'Neil", "<a>ann o&apos;neil</a> Joann O'Neil", "<a>*** ***&apos;***</a> Joann O'Neil"),
        ("José", json.dumps(json.dumps({"josé": "For\nJosé"})), json.dumps(json.dumps({"josé": "For\n***"}))),
        ("Note", "<Note>Note</Note>", "<Note>***</Note>"),
        ("Body", '<s:Body body="body">Body</s:Body>', '<s:Body body="body">***</s:Body>'),
        ("Jo Doe", '<jo doe="1" guest="Jo Doe"/>', '<jo doe="1" guest="*** ***"/>'),
        ("Jan de Vries", '"de Vries, Jan",Jan;de Vries', '"*** ***, ***",***;*** ***'),
        ('Rob "Bob" Li', json.dumps(['Rob "Bob" Li', "Rob (Bob) Li"]), json.dumps(['*** "***" ***', "*** (***) ***"])),
        ("राहुल शर्मा", "राहुल शर्मा 1", "*** *** 1"),
        ("김현우", json.dumps("김현우"), '"***"'),
        ("Nguyễn", "<a>Nguy&#7877;n</a>", "<a>***</a>"),
    ],
)
def test_only_the_whole_name_is_blanked_and_never_a_key_or_a_tag(name, text, blanked):
    assert rewrite(text.encode(), partial(blank_names, [Forgotten.of(name, "salt")])) == blanked.encode()


def test_windows_1252_is_read_as_that_and_no_other_byte_changes():
    blank = partial(blank_names, [Forgotten.of("Miloš O'Brien", "salt")])
    assert rewrite(b"\x81 Milo\x9a O\x92Brien", blank) == b"\x81 *** ***\x92***"


def test_a_store_a_dish_or_a_zone_keeps_its_name_when_a_person_who_shares_it_is_forgotten(loaded, new_site):
    site = new_site(loaded.settings, like=loaded.root)
    zone = "Pacific Time (US & Canada)"
    square = f"Date,Time,Time Zone,Item,Qty,Net Sales,Transaction ID\n2025-09-16,12:00:00,{zone},Tea,1,4,a\n"
    load(site, {"items.csv": square.encode()})
    for name in ("Pacific", SURNAME):
        site.cli("forget", "--tenant", "acme", name)
    site.cli("run", "file_drop", "--reset")
    assert site.rows("select item from square_items") == [("Tea",)]

    store = f"{SURNAME} Road"
    load(site, {"new.csv": as_csv([ORDERS, [store, *served(1)[1][1:]]])})
    site.send([ticket("c", 7, 7, channel=f"{SURNAME} & Co", guest_name=NAME)])
    site.run()
    loaded.brink.set(
        "7",
        "GetOrders",
        order(
            1,
            Name=NAME,
            Entries=xml("OrderEntry", Id=1, Description=f"{SURNAME} pie"),
            Payments=xml("OrderPayment", Id=1),
        ),
    )
    pull(site)
    assert (store,) in site.rows("select location_id from toast_orders")
    assert site.rows("select channel from kds_tickets where ticket_id = '7'") == [(f"{SURNAME} & Co",)]
    assert site.rows("select description from brink_order_items") == [(f"{SURNAME} pie",)]
    assert not [
        path for path in site.root.glob("data/lake/raw/**/*.*") if path.is_file() and NAME.encode() in path.read_bytes()
    ]


def test_a_field_is_blanked_whole_however_its_value_is_escaped():
    message, blanked = ({"guestName": name, "price": "1.10"} for name in ('A "B" \\', "***"))
    for wrap in (json.dumps, lambda inner: json.dumps({"Message": json.dumps(inner)})):
        assert blank_fields(["guestname"], [wrap(message)]) == [wrap(blanked)]
