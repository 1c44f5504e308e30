from dataclasses import replace

import pytest

from kds_etl.errors import UsageError
from kds_etl.identity import IngestionMode, SourceType
from kds_etl.pipeline.registry import Registry
from kds_etl.sources.registry import REGISTRY
from tests.support.brink import order, pull, serving
from tests.support.changes import ticket
from tests.support.site import tenant

STAGES = ["extract_raw", "normalize_load", "load_to_staging", "staging_to_curated", "curated_to_s3"]


@pytest.mark.parametrize(
    ("name", "identity", "mode"),
    [("kds_cdc", SourceType.KDS_CDC, IngestionMode.CDC), ("brink_pos", SourceType.BRINK_POS, IngestionMode.API_PULL)],
)
def test_adapters_register_side_by_side_with_their_own_identity_and_the_same_stages(name, identity, mode):
    adapter = REGISTRY[name]
    assert (adapter.descriptor.source_type, adapter.descriptor.ingestion_mode) == (name, mode)
    assert adapter.descriptor.identity is identity
    assert list(adapter.stages) == STAGES
    with pytest.raises(ValueError, match="in order"):
        replace(adapter, stages=dict(reversed(adapter.stages.items())))
    with pytest.raises(ValueError, match="same source_type"):
        Registry(*REGISTRY, adapter)


def test_the_synthetic_feed_is_no_adapter():
    with pytest.raises(UsageError, match="no source 'synthetic_kds'"):
        REGISTRY["synthetic_kds"]


def test_a_tenant_gets_tables_only_for_its_source_and_every_view_works(new_site):
    with serving() as brink:
        site = new_site(tenant("acme") + brink.settings("zed"))
        brink.set("7", "GetOrders", order(1))
        pull(site, tenant_id="zed")
    site.send([ticket("c", 1, 1)])
    site.run()
    views = [view.name for view in site.workspace.project().views]
    filled = " union all ".join(f"select distinct '{view}', source_type from {view}" for view in views)
    for tenant_id, prefix, view, source in (
        ("acme", "kds", "station_performance", "kds_cdc"),
        ("zed", "brink", "order_fulfillment", "brink_pos"),
    ):
        tables = site.rows("select table_name from duckdb_tables() where schema_name = 'curated'", tenant_id)
        assert {name.partition("_")[0] for (name,) in tables} == {prefix}
        sources = dict(site.rows(filled, tenant_id))
        assert (sources[view], set(sources.values())) == (source, {source})
    assert "brink_pos is not enabled" in site.cli("run", "brink_pos", "--tenant", "acme", status=2).err
