"""The adapters that the product runs."""

from kds_etl.identity import SourceType
from kds_etl.pipeline.registry import Registry
from kds_etl.sources.brink_pos.adapter import BRINK_POS
from kds_etl.sources.file_drop.adapter import FILE_DROP
from kds_etl.sources.kds_cdc.adapter import KDS_CDC

REGISTRY = Registry(KDS_CDC, BRINK_POS, FILE_DROP)
# Also those that write straight to the warehouse.
ALL_SOURCE_TYPES = sorted({*map(str, SourceType), *(adapter.source_type for adapter in REGISTRY)})
