"""Every column type, in a snapshot and streamed, through `add-table` to curated."""

import pytest

from tests.live import column_types
from tests.live.upstream import Upstream
from tests.support.site import tenant


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ["postgresql", "mysql"])
def test_curated_holds_what_the_database_holds(dialect, new_database, new_site, tmp_path):
    if dialect == "postgresql":
        database, types = new_database(dialect), column_types.POSTGRESQL
        database.run(column_types.POSTGRESQL_SET_UP)
    else:
        # The default mode refuses zero dates.
        database, types = new_database(dialect, "--sql-mode="), column_types.MYSQL
    columns = {f"c{number}": kind for number, kind in enumerate(types)}
    declared = ", ".join(f"{name} {kind.declared}" for name, kind in columns.items())
    database.run(f"create table all_types (id integer primary key, {declared})")

    insert_values(database, columns, first_id=0)
    with database.connector(tmp_path, database.capture_too("all_types")) as connector:
        connector.start()
        connector.wait_for('"snapshot":"last"')
        insert_values(database, columns, first_id=100)
        Upstream(database, connector, seed=0).catch_up()

    site = new_site(tenant())
    site.send(connector.messages)
    site.run()
    site.cli("add-table", "all_types", "--key", "id")
    site.cli("failed", "replay")

    assert site.failed() == []
    assert [found for name, kind in columns.items() for found in differences(site, database, name, kind)] == []
    site.cli("status")


def insert_values(database, columns, first_id):
    """A row for each type's first value, one for each type's second, and so on. The last row has none."""
    for number in range(max(len(kind.values) for kind in columns.values()) + 1):
        given = {name: kind for name, kind in columns.items() if number < len(kind.values)}
        names, marks = ", ".join(["id", *given]), ", ".join(["%s", *(kind.written for kind in given.values())])
        values = [first_id + number, *(kind.values[number] for kind in given.values())]
        database.run(f"insert into all_types ({names}) values ({marks})", values)


def differences(site, database, name, kind):
    selected = f"case when {name} is not null then {kind.selected.format(name)} end"
    source = database.run(f"select id, {selected} from all_types order by id")
    curated = site.rows(f"select {name} from curated.kds_all_types order by id")
    for (row, theirs), (held,) in zip(source, curated, strict=True):
        ours = None if held is None else kind.read(held)
        # NaN does not equal itself.
        if theirs != ours and not str(theirs) == str(ours) == "nan":
            yield kind.declared, row, theirs, held
