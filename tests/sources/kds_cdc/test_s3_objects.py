"""DMS's files and large payloads, announced on the queue."""

import gzip
import io
import json
import uuid
from datetime import datetime
from decimal import Decimal
from urllib.parse import quote_plus

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.changes import event_bridge, image, postgres, sns
from tests.support.site import tenant

pytestmark = pytest.mark.usefixtures("without_reports")

ITEMS = "select ticket_item_id, quantity, unit_price, note from kds_ticket_items order by 1"
FOLDER = "dms out/kds/ticket_items"
PRICE = Decimal("4.25")


@pytest.fixture
def site(new_site, aws):
    bucket, s3 = uuid.uuid4().hex, aws("s3")
    s3.create_bucket(Bucket=bucket)
    site = new_site(f'[kds_cdc]\nbuckets = ["{bucket}"]\n' + tenant(settings='schemas = ["kds", "public"]'))

    def upload(key, content):
        """Returns the notice that S3 would send."""
        if content is not None:
            s3.put_object(Bucket=bucket, Key=key, Body=content)
        event = {"bucket": {"name": bucket}, "object": {"key": quote_plus(key, safe="/")}}
        return {"Records": [{"eventSource": "aws:s3", "eventName": "ObjectCreated:Put", "s3": event}]}

    site.upload, site.bucket, site.s3 = upload, bucket, s3
    return site


def row(key, quantity, note="NULL"):
    return f"7,{key},1,m1,Soup,{quantity},4.25,{note},,\n"


def test_csv_files_apply_by_name_and_row_whatever_the_order_of_their_notices(site):
    at = "2026-03-03 18:00:00.000000"
    notices = [
        site.upload(f"{FOLDER}/LOAD00000001.csv", row(1, 1) + row(2, 1) + row(3, 1, '"two\nlines, too"')),
        site.upload(
            f"{FOLDER}/2026/03/03/20260303-180000001.csv", f"U,{at},{row(1, 2)}U,{at},{row(1, 3)}I,{at},{row(4, 1)}"
        ),
        site.upload(f"{FOLDER}/20260303-180100001.csv.gz", gzip.compress(f"D,{row(2, 1)}U,{row(4, 5)}".encode())),
        site.upload("CDC_TXN-20260303-180200001.csv", f"UPDATE,ticket_items,kds,{row(4, 6)}"),
    ]
    site.send([*map(sns, reversed(notices)), notices[1]])
    site.intake()
    for item in site.s3.list_objects_v2(Bucket=site.bucket)["Contents"]:
        site.s3.delete_object(Bucket=site.bucket, Key=item["Key"])
    site.run()
    assert site.rows(ITEMS) == [("1", 3, PRICE, None), ("3", 1, PRICE, "two\nlines, too"), ("4", 6, PRICE, None)]
    assert (site.failed(), len(site.workspace.lake.keys("raw/kds_cdc/unassigned"))) == ([], 4)


def test_a_header_and_parquet_name_their_columns(site):
    done, parquet = datetime.fromisoformat("2026-03-03T18:00:00.123456"), io.BytesIO()
    pq.write_table(
        pa.Table.from_pylist([{"Op": "U"} | image("ticket_items", 1, unit_price=PRICE, done_at=done)]), parquet
    )
    announced = site.upload(f"{FOLDER}/20260303-180000001.parquet", parquet.getvalue())["Records"][0]["s3"]
    site.send([event_bridge(announced, "aws.s3", "Object Created")])
    site.send([site.upload(f"{FOLDER}/LOAD00000001.csv", "unit_price,id,location_id\n9,1,7\n12,2,7\n")])
    site.run()
    assert site.rows("select ticket_item_id, unit_price, done_at from kds_ticket_items order by 1") == [
        ("1", PRICE, done),
        ("2", 12, None),
    ]


def test_a_32_bit_float_keeps_its_digits(site):
    parquet, price = io.BytesIO(), pa.array([4.1], pa.float32())
    pq.write_table(pa.table({"location_id": [7], "id": [1], "unit_price": price}), parquet)
    site.send([site.upload(f"{FOLDER}/LOAD00000001.parquet", parquet.getvalue())])
    site.run()
    assert site.rows("select unit_price from kds_ticket_items") == [(Decimal("4.10"),)]


def test_the_extended_clients_payload_and_json_lines_are_read(site):
    site.upload("payload", json.dumps(postgres("c", 1, 1)))
    pointer = ["software.amazon.payloadoffloading.PayloadS3Pointer", {"s3BucketName": site.bucket, "s3Key": "payload"}]
    site.send([sns(pointer), site.upload("lines", "\n".join(json.dumps(postgres("c", n, n)) for n in (2, 3)))])
    site.run()
    assert [item[0] for item in site.rows(ITEMS)] == ["1", "2", "3"]


def test_objects_that_are_missing_short_or_damaged_are_set_aside_and_can_be_replayed(site):
    late = f"{FOLDER}/20260303-180000001.csv"
    site.send(
        [
            site.upload(late, None),
            site.upload(f"{FOLDER}/20260303-180000002.csv", "I,7,2,1\n"),
            site.upload(f"{FOLDER}/20260303-180000003.parquet", "not parquet"),
            site.upload("loop", json.dumps(site.upload("loop", None))),
        ]
    )
    site.run()
    reasons = " ".join(package.reason for package in site.failed())
    assert all(cause in reasons for cause in ("NoSuchKey", "AddColumnName", "cannot be read", "another object"))
    site.upload(late, f"I,{row(1, 1)}")
    site.cli("failed", "replay")
    assert (site.rows(ITEMS), len(site.failed())) == ([("1", 1, PRICE, None)], 3)


def test_a_row_that_does_not_fit_its_header_does_not_hold_back_the_others(site):
    site.send([site.upload(f"{FOLDER}/20260303-180000001.csv", "Op,location_id,id\nI,7,1\nI,7\nI,7,3\n")])
    site.run()
    [package] = site.failed()
    assert ([item[0] for item in site.rows(ITEMS)], "as wide as its header" in package.reason) == (["1", "3"], True)


@pytest.mark.parametrize(("schemas", "setting"), [('["kds"]', ""), ("[]", 'dms.bucket_folder = "dms out/"')])
def test_a_parallel_load_has_a_folder_for_each_partition(site, schemas, setting):
    own = tenant(settings=f'schemas = {schemas}\nlocations = ["7"]')
    site.configure(f'[kds_cdc]\nbuckets = ["{site.bucket}"]\ndms.csv_location_position = 1\n{setting}\n{own}')
    site.send([site.upload(f"{FOLDER}/{part}/LOAD00000001.csv", row(n, 1)) for n, part in enumerate(("p_old", "max"))])
    site.run()
    assert (site.failed(), [key for key, *_ in site.rows(ITEMS)]) == ([], ["0", "1"])
