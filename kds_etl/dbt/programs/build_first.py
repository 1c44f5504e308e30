"""Builds the nodes whose unique ids are its arguments, with no tests, so that `dbt show` and `dbt test` find them."""

import sys

from kds_etl.dbt.programs.session import Session, run_program


def main() -> None:
    session = Session(["--log-level", "none"])
    session.run(["build"], [unique_id for unique_id in sys.argv[1:] if unique_id in session.manifest.nodes])


if __name__ == "__main__":
    run_program(main)
