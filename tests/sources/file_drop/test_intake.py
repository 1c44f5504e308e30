import os

import dagster as dg
import pytest

from kds_etl.errors import UsageError
from kds_etl.lake.folder import FolderLake
from kds_etl.orchestration.definitions import build_definitions
from kds_etl.pipeline.adapter import IntakeRequest
from kds_etl.pipeline.intake import inbox
from kds_etl.sources.file_drop.dropboxes import S3Dropbox
from kds_etl.sources.file_drop.intake import backlog, intake, read_receipt
from tests.support.site import tenant


def taken(site):
    lake = site.workspace.lake
    return [(read_receipt(lake, each.raw_key).path, lake.get(each.key)) for each in inbox.arrivals(lake, "file_drop")]


def test_finished_files_are_taken_oldest_first_and_the_rest_stay(new_dropbox):
    site = new_dropbox()
    for name in ("a.csv", "Peña/b.csv", ".hidden", "c.part", "d.TMP"):
        site.drop(name, name.encode())
    os.utime(site.dropbox / "Peña/b.csv", (1, 1))
    with site.drop("open.csv", b"half").open("ab"):
        site.intake("file_drop")
    assert taken(site) == [("Peña/b.csv", "Peña/b.csv".encode()), ("a.csv", b"a.csv")]
    assert {path.name for path in site.dropbox.iterdir()} == {"Peña", ".hidden", "c.part", "d.TMP", "open.csv"}


def test_an_unattended_run_waits_for_a_file_to_settle(new_dropbox):
    site = new_dropbox("settle_seconds = 600")
    os.utime(site.drop("copied with its old date.csv", b"x"), (1, 1))
    assert intake(site.workspace, IntakeRequest(unattended=True)).received == 0
    assert backlog(site.workspace).count == 1
    site.configure(tenant(source="file_drop", settings="settle_seconds = 0"))
    assert intake(site.workspace, IntakeRequest(unattended=True)).received == 1


def test_a_file_survives_a_lake_that_cannot_be_written(new_dropbox, monkeypatch):
    site = new_dropbox()
    site.drop("7/a.csv", b"x")
    assert taken(site) == []

    def fail(*_):
        raise OSError("No space left")

    with monkeypatch.context() as patch:
        patch.setattr(FolderLake, "put_file", fail)
        assert site.intake("file_drop").errors == ["No space left"]
    site.intake("file_drop")
    assert taken(site) == [("7/a.csv", b"x")]


def test_a_link_is_not_followed(new_dropbox):
    site = new_dropbox()
    site.drop("a.csv", b"x").with_name("link.csv").symlink_to(site.root / "kds_etl.toml")
    [error] = site.intake("file_drop").errors
    assert "link.csv" in error
    assert taken(site) == [("a.csv", b"x")]


@pytest.mark.parametrize("folder", [".", "data/lake/raw", "data/dropbox"])
def test_a_folder_that_holds_other_things_is_refused(new_dropbox, folder):
    site = new_dropbox(f'folder = "{folder}"', tenant("other", "file_drop"))
    with pytest.raises(UsageError, match="overlaps"):
        site.intake("file_drop")


def test_an_s3_prefix_is_emptied_but_not_its_neighbour(new_dropbox, aws, tmp_path):
    s3, site = aws("s3"), new_dropbox('folder = "s3://drops/acme"')
    s3.create_bucket(Bucket="drops")
    for key in ("acme/7/a.csv", "acme/b.part", "acme2/c.csv"):
        s3.put_object(Bucket="drops", Key=key, Body=b"x")
    site.intake("file_drop")
    assert taken(site) == [("7/a.csv", b"x")]
    assert [item["Key"] for item in s3.list_objects_v2(Bucket="drops")["Contents"]] == ["acme/b.part", "acme2/c.csv"]

    dropbox = S3Dropbox("s3://drops/acme2/")
    with dropbox.taking(dropbox.waiting()[0], tmp_path / "copy"):
        s3.put_object(Bucket="drops", Key="acme2/c.csv", Body=b"newer")
    assert s3.get_object(Bucket="drops", Key="acme2/c.csv")["Body"].read() == b"newer"


def test_the_sensor_takes_a_file_in_and_asks_for_its_run(new_dropbox):
    site = new_dropbox("settle_seconds = 0")
    site.drop("a.csv", b"x")
    definitions = build_definitions(site.root, site.registry)
    with (
        dg.DagsterInstance.ephemeral() as instance,
        dg.build_sensor_context(
            instance=instance, definitions=definitions, resources={"queue": definitions.resources["queue"]}
        ) as context,
        dg.partition_loading_context(dynamic_partitions_store=instance),
    ):
        [request] = definitions.resolve_sensor_def("file_drop_sensor").evaluate_tick(context).run_requests
    assert request.partition_key.endswith("|acme")
    assert taken(site) == [("a.csv", b"x")]
