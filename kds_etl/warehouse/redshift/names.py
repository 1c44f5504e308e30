"""What a tenant's schemas are called, and how text is written into Redshift's SQL."""

import hashlib


def schemas(tenant_id: str) -> dict[str, str]:
    """The id is kept as it is, and comes last, so that no two tenants can share a schema."""
    return {layer: f"{layer}_{tenant_id}" for layer in ("staging", "curated")}


def schema_name(tenant_id: str, schema: str) -> str:
    """For any that a dbt model may name. No tenant's id has a `$`, so none of these can be another tenant's."""
    own = schemas(tenant_id)
    return own.get(schema) or f"{own['curated']}${schema.removeprefix('curated_').lower()}"


def development_schema(tenant_id: str) -> str:
    """dbt's sources add their names to this one. The digest keeps those apart from another tenant's."""
    return f"dev_{tenant_id}_{hashlib.sha256(tenant_id.encode()).hexdigest()[:4]}"


def string(text: str) -> str:
    """For the statements that take no parameters. Redshift reads backslashes as escapes."""
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
