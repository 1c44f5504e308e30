"""The adapters that the product runs."""

from kds_etl.pipeline.registry import Registry
from kds_etl.sources.brink_pos.adapter import BRINK_POS
from kds_etl.sources.file_drop.adapter import FILE_DROP
from kds_etl.sources.kds_cdc.adapter import KDS_CDC
from kds_etl.sources.plugins import plugin_adapters

REGISTRY = Registry(KDS_CDC, BRINK_POS, FILE_DROP, plugins=plugin_adapters)
