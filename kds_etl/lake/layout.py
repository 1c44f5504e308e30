"""Where things lie in the lake. Whatever has a tenant lies below a `tenant_id=` folder, or in `delta_tables`."""

from datetime import date

PUBLISHED = "curated"
NO_SERVICE_DATE = "__HIVE_DEFAULT_PARTITION__"


def inbox(source_type: str, tenant_id: str | None = None) -> str:
    return f"inbox/{source_type}" + (f"/tenant_id={tenant_id}" if tenant_id else "")


def raw_days(source_type: str, tenant_id: str) -> str:
    return f"raw/{source_type}/tenant_id={tenant_id}"


def raw(source_type: str, tenant_id: str, business_date: date) -> str:
    return f"{raw_days(source_type, tenant_id)}/business_date={business_date}"


def journal(source_type: str, tenant_id: str) -> str:
    """With no tenant, that of the input that intake set aside."""
    return f"{raw_days(source_type, tenant_id) if tenant_id else failed(source_type, None)}/journal"


def clock(source_type: str) -> str:
    return f"clocks/{source_type}"


def unassigned_raw(source_type: str) -> str:
    """For input that may hold the rows of several tenants."""
    return f"raw/{source_type}/unassigned"


def normalized_days(source_type: str, tenant_id: str) -> str:
    return f"normalized/{source_type}/tenant_id={tenant_id}"


def normalized_day(source_type: str, tenant_id: str, business_date: date) -> str:
    return f"{normalized_days(source_type, tenant_id)}/business_date={business_date}"


def normalized(source_type: str, tenant_id: str, business_date: date, raw_batch_id: str) -> str:
    return f"{normalized_day(source_type, tenant_id, business_date)}/{raw_batch_id}"


def failed(source_type: str, tenant_id: str | None) -> str:
    return f"failed/{source_type}/" + (f"tenant_id={tenant_id}" if tenant_id else "unassigned")


def transfers(tenant_id: str) -> str:
    """Where a warehouse finds its manifests and leaves its files, for a moment."""
    return f"transfers/warehouse/tenant_id={tenant_id}"


def model_history(tenant_id: str) -> str:
    return f"history/dbt/tenant_id={tenant_id}"


def published(table: str, tenant_id: str) -> str:
    return f"{PUBLISHED}/{table}/tenant_id={tenant_id}"


def delta_tables(tenant_id: str) -> str:
    return f"delta/{tenant_id}"


def delta(table: str, tenant_id: str) -> str:
    return f"{delta_tables(tenant_id)}/{table}"


def published_file(table: str, tenant_id: str) -> str:
    return f"{published(table, tenant_id)}/data.parquet"


def published_day(table: str, tenant_id: str, service_date: date | None) -> str:
    return f"{published(table, tenant_id)}/service_date={service_date or NO_SERVICE_DATE}"
