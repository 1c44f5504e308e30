"""What every lake must do, packs included."""

import secrets

import pytest

from kds_etl.errors import KdsEtlError
from kds_etl.lake import open_lake, packs

DAY = "raw/source/tenant_id=t/business_date=2026-03-03"
FILES = {f"{DAY}/a.xml": b"first", f"{DAY}/in/b c+é%20": b"", f"{DAY}/z": b"last"}


@pytest.fixture(params=["folder", "s3"])
def lake(request, tmp_path):
    location = "lake"
    if request.param == "s3":
        request.getfixturevalue("aws")("s3").create_bucket(Bucket=(bucket := secrets.token_hex(4)))
        location = f"s3://{bucket}/some/prefix/"
    lake = open_lake(location, tmp_path)
    for key, content in FILES.items():
        lake.put(key, content)
    return lake


def contents(lake, keys=tuple(FILES)):
    with lake.reading(keys) as paths:
        return {key: path.read_bytes() for key, path in zip(keys, paths, strict=True)}


def test_objects_are_read_listed_copied_and_deleted(lake):
    lake.copy(f"{DAY}/z", neighbour := DAY.replace("id=t", "id=t2") + "/z")
    assert contents(lake) == FILES
    assert lake.keys("raw/source/tenant_id=t") == list(FILES)
    assert lake.sizes(DAY) == {key: len(content) for key, content in FILES.items()}
    assert (lake.folders(), lake.folders("raw/source")[-1]) == (["raw"], "raw/source/tenant_id=t2")
    lake.delete(key for key in [*FILES, "never/there"])
    assert lake.keys("raw") == [neighbour]


def test_a_missing_object_and_a_key_outside_are_errors(lake):
    with pytest.raises(FileNotFoundError):
        lake.get(f"{DAY}/missing")
    with pytest.raises(FileNotFoundError):
        lake.copy(f"{DAY}/missing", "elsewhere")
    with pytest.raises(ValueError, match="outside"):
        lake.put("../escape", b"")


def test_packed_objects_keep_their_keys_and_a_loose_one_wins(lake):
    first, second, last = FILES
    packs.pack(lake, DAY, [first, second])
    assert (lake.keys(DAY), contents(lake)) == ([f"{DAY}/{packs.PACK}", last], FILES)
    assert packs.all_keys(lake, "raw") == list(FILES)
    lake.put(first, b"newer")
    assert contents(lake) == FILES | {first: b"newer"}
    packs.pack(lake, DAY, [first, last])
    assert (len(lake.keys(DAY)), contents(lake)) == (1, FILES | {first: b"newer"})
    with pytest.raises(FileNotFoundError):
        contents(lake, [first, f"{DAY}/missing"])
    lake.put(last, b"newest")
    packs.unpack(lake, DAY)
    assert (lake.keys(DAY), contents(lake)) == (list(FILES), FILES | {first: b"newer", last: b"newest"})


def test_nothing_is_deleted_unless_the_pack_was_stored(lake, monkeypatch):
    monkeypatch.setattr(lake, "put_file", lambda key, path: None)
    with pytest.raises(OSError, match="left in place"):
        packs.pack(lake, DAY, list(FILES))
    assert lake.keys(DAY) == list(FILES)


def test_a_packer_that_lost_its_lock_does_not_replace_the_next_holders_pack(lake):
    first, *others = FILES

    def overtaken():
        packs.pack(lake, DAY, others)
        raise KdsEtlError("lock lost")

    with pytest.raises(KdsEtlError, match="lock lost"):
        packs.pack(lake, DAY, [first], overtaken)
    assert contents(lake) == FILES


def test_a_damaged_pack_is_named_and_never_replaced(lake):
    lake.put(key := f"{DAY}/{packs.PACK}", b"damaged")
    for use in lambda: packs.pack(lake, DAY, list(FILES)), lambda: lake.get(f"{DAY}/packed"):
        with pytest.raises(KdsEtlError, match=f"{key} is damaged"):
            use()
    assert (lake.get(key), contents(lake)) == (b"damaged", FILES)


@pytest.mark.parametrize(("variable", "value"), [("AWS_PROFILE", "absent"), ("AWS_ENDPOINT_URL", "127.0.0.1:9")])
def test_a_wrong_aws_variable_is_named(variable, value, tmp_path, monkeypatch):
    monkeypatch.setenv(variable, value)
    with pytest.raises(KdsEtlError, match=f"AWS_.*{value}"):
        open_lake("s3://unopened", tmp_path)


def test_a_missing_bucket_is_named(aws, tmp_path):
    with pytest.raises(KdsEtlError, match=r"s3://absent/lake.*NoSuchBucket"):
        open_lake("s3://absent/lake", tmp_path)
