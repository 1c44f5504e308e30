"""extract_raw for sources that have an intake."""

from kds_etl.pipeline.adapter import StageContext, StageResult


def take_arrivals(context: StageContext) -> StageResult:
    """Link or copy from the inbox to raw. The runner clears the inbox once the ledger has the batch."""
    for arrival in context.arrivals:
        context.lake.link(arrival.key, arrival.raw_key)
    return StageResult(
        raw_files=[arrival.raw_key for arrival in context.arrivals],
        raw_size=sum(arrival.size for arrival in context.arrivals),
    )
