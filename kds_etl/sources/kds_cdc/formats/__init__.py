"""One small reader for each wire format, behind one change record."""

from kds_etl.sources.kds_cdc.formats import debezium, dms, unwrapped
from kds_etl.sources.kds_cdc.formats.reader import Reader
from kds_etl.sources.kds_cdc.settings import CdcSettings


def readers(settings: CdcSettings) -> dict[str, Reader]:
    """By the name that raw records, in the order in which intake tries them."""
    bare = (debezium.reader(settings), unwrapped.reader(settings))
    found = (bare[0], bare[0].with_schema(), *dms.readers(settings), bare[1], bare[1].with_schema())
    return {reader.name: reader for reader in found}
