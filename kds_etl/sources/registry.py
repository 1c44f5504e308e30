"""The adapters that the product runs."""

from kds_etl.pipeline.registry import Registry
from kds_etl.sources.file_drop.adapter import FILE_DROP
from kds_etl.sources.kds_cdc.adapter import KDS_CDC

REGISTRY = Registry(KDS_CDC, FILE_DROP)
