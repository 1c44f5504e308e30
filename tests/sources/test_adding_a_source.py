"""A source with stages of its own, which also shows that the framework needs to know no source."""

import re
import shutil
from datetime import date, datetime
from pathlib import Path

import dagster as dg

import kds_etl
from kds_etl.identity import SourceType, Stage
from kds_etl.orchestration.definitions import build_definitions
from kds_etl.pipeline.registry import Registry
from tests.sources.door_counter.adapter import DOOR_COUNTER

PACKAGE = Path(kds_etl.__file__).parent


def test_it_runs_alone_from_its_schedule_to_published_files(new_site):
    settings = '[tenants.acme]\ntimezone = "UTC"\ndoor_counter.folder = "doors"\n'
    site = new_site(settings, Registry(DOOR_COUNTER))
    shutil.copytree(Path(__file__).with_name("door_counter") / "models", site.root / "dbt_project/models/door_counter")
    (site.root / "doors").mkdir()
    (site.root / "doors/2026-03-03.json").write_text('{"101": 412, "102": 7}')

    repository = build_definitions(site.root, site.registry).get_repository_def()
    with dg.instance_for_test() as instance, dg.partition_loading_context(dynamic_partitions_store=instance):
        at = datetime.fromisoformat("2026-03-04T06:00Z")
        with dg.build_schedule_context(instance, at, repository_def=repository) as context:
            [request] = repository.get_schedule_def("door_counter_acme_nightly").evaluate_tick(context).run_requests

        def run():
            job = repository.get_job("door_counter")
            return job.execute_in_process(instance=instance, partition_key=request.partition_key, tags=request.tags)

        assert all(check.passed for check in run().get_asset_check_evaluations())
        (site.root / "doors/2026-03-03.json").write_text('{"101": 415}')
        run()
    assert site.published("door_counts", "location_id, service_date, guests") == [("101", date(2026, 3, 3), 415)]
    batches = site.workspace.ledger.batches("acme")
    assert [(batch.stage, batch.trigger) for batch in batches] == [(stage, "schedule") for stage in Stage] * 2


def test_no_module_of_the_framework_names_a_source():
    folders = ("pipeline", "orchestration", "warehouse", "lake", "ledger", "settings")
    modules = [path for folder in folders for path in (PACKAGE / folder).rglob("*.py")]
    assert modules
    assert [path.name for path in modules if re.search("|".join(SourceType), path.read_text(), re.IGNORECASE)] == []
