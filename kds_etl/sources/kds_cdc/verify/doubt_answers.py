"""Settles the snapshots in doubt on which the source gives one answer for every row."""

from kds_etl.pipeline.adapter import CatchUp
from kds_etl.pipeline.workspace import Workspace
from kds_etl.plurals import counted
from kds_etl.settings.models import Tenant
from kds_etl.sources.kds_cdc.doubts import Doubt, doubted_keys_sql, doubts, settle
from kds_etl.sources.kds_cdc.verify.comparison import Comparison
from kds_etl.sources.kds_cdc.verify.fixes import snapshot_advice
from kds_etl.sources.kds_cdc.verify.scope import Scope


def settle_doubts(
    workspace: Workspace, tenant: Tenant, comparisons: list[Comparison], scope: Scope, catch_up: CatchUp
) -> list[str]:
    """Says what became of each. The differences must be stable, since rows found to be extra may be removed."""
    by_table = {comparison.name: comparison for comparison in comparisons}
    removed: list[Doubt] = []
    kept: list[Doubt] = []
    said = []
    for doubt in doubts(workspace, tenant.id):
        if not (comparison := by_table.get(doubt.table)):
            said.append(f"{doubt.table} stays in doubt, since it was not compared.")
            continue
        asked, gone = comparison.count_extra_among(doubted_keys_sql(workspace, tenant, doubt))
        rows = f"{counted(asked, 'row')} of {doubt.table}"
        if asked and gone == asked:
            removed.append(doubt)
            said.append(f"The source has none of the doubted {rows}, and they were removed.")
        elif comparison.may_have_more_extra:
            said.append(f"{doubt.table} stays in doubt, since some of its rows were not compared.")
        elif not gone:
            kept.append(doubt)
            said.append(f"The source has all of the doubted {rows}, and they were kept.")
        else:
            said.append(
                f"The source lacks only {gone:,} of the {rows} in doubt, so all stay. Have the others sent again, and "
                f"the next verify removes these. {snapshot_advice(scope, comparison.plan.upstreams)}"
            )
    settle(workspace, tenant.id, removed, remove=True)
    settle(workspace, tenant.id, kept, remove=False)
    if removed or kept:
        catch_up()
    for name in {doubt.table for doubt in removed}:
        by_table[name].compare_again()
    return said
