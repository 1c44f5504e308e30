# One image for Dagster's webserver, daemon and runs, and for the CLI. From the repository's root:
#   docker build -f deploy/Dockerfile -t kds-etl --build-context workspace=YOUR_WORKSPACE .
# Without --build-context, the workspace is the repository itself.
FROM scratch AS workspace
COPY kds_etl.toml ./
COPY dbt_project dbt_project
COPY contract[s] contracts


FROM python:3.11-slim-bookworm AS installed
WORKDIR /src
COPY constraints.txt pyproject.toml README.md dagster.yaml workspace.yaml kds_etl.toml ./
COPY kds_etl kds_etl
COPY dbt_project dbt_project
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir --constraint constraints.txt .


FROM python:3.11-slim-bookworm
ENV PATH=/opt/venv/bin:$PATH \
    KDS_ETL_HOME=/opt/workspace \
    DAGSTER_HOME=/opt/dagster \
    DAGSTER_DISABLE_TELEMETRY=1 \
    DO_NOT_TRACK=1 \
    PYTHONUNBUFFERED=1
RUN useradd --create-home --uid 1000 etl && install -d -o etl /opt/workspace /opt/dagster
COPY --from=installed /opt/venv /opt/venv
# A copy keeps its mode, which may admit only its owner.
COPY --chown=etl deploy/dagster.yaml /opt/dagster/
WORKDIR /opt/workspace
COPY --chown=etl workspace.yaml ./
COPY --chown=etl --from=workspace kds_etl.toml ./
COPY --chown=etl --from=workspace dbt_project dbt_project
COPY --chown=etl --from=workspace contract[s] contracts
COPY --chown=etl --from=workspace source[s] sources
USER etl
# No container has to compile, and a broken model fails the build. This connects to nothing.
RUN kds-etl compile
# There is no ENTRYPOINT, since the run launcher gives each task its whole command.
CMD ["dagster-daemon", "run", "--workspace", "workspace.yaml"]
