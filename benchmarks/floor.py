"""The floor: a DuckDB script that only archives, parses, stages and merges. It checks nothing."""

import duckdb

KEY = "location_id varchar, id bigint"
TABLES = {
    "stations": "name varchar, kind varchar, target_seconds integer",
    "tickets": "order_id varchar, send_number integer, station_id bigint, channel varchar, fired_at timestamp, "
    "started_at timestamp, bumped_at timestamp, voided_at timestamp, recall_count integer",
    "ticket_items": "ticket_id bigint, menu_item_id varchar, name varchar, quantity integer, "
    "unit_price decimal(15,2), note varchar, done_at timestamp, voided_at timestamp",
}

db = duckdb.connect("floor.duckdb", config={"autoinstall_known_extensions": False, "preserve_insertion_order": False})
db.execute("copy (from read_ndjson_objects('queue/*')) to 'raw.parquet' (compression zstd, compression_level 1)")
fields = ", ".join(dict.fromkeys(", ".join([KEY, *TABLES.values()]).split(", ")))
source = '"table" varchar, lsn bigint'
shape = f"{{op: 'varchar', before: 'struct({KEY})', after: 'struct({fields})', source: 'struct({source})'}}"
db.execute(
    f"""create table staged as
        select op, source.*, after.* replace (
            coalesce(after.location_id, before.location_id) as location_id, coalesce(after.id, before.id) as id
        )
        from read_ndjson('queue/*', columns = {shape})"""
)
for table in TABLES:
    db.execute(
        f"""create table {table} as from staged where "table" = '{table}'
            qualify row_number() over (partition by location_id, id order by lsn desc) = 1 and op <> 'd'"""
    )
db.close()
