"""deploy/dagster.yaml, on PostgreSQL and moto's ECS."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import boto3
import dagster as dg
import pytest

from tests.support import iam
from tests.support.changes import service
from tests.support.processes import eventually
from tests.support.site import tenant


@pytest.fixture
def ecs(cloud_environment, monkeypatch):
    """A cluster with the daemon's task, whose description is served on loopback as ECS would serve it."""
    ecs, ec2 = boto3.client("ecs"), boto3.client("ec2")
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    ec2.modify_vpc_attribute(VpcId=vpc, EnableDnsHostnames={"Value": True})
    subnet = ec2.create_subnet(VpcId=vpc, CidrBlock="10.0.0.0/24")["Subnet"]["SubnetId"]
    group = ec2.create_security_group(VpcId=vpc, GroupName="etl", Description="etl")["GroupId"]
    ecs.create_cluster(clusterName="etl")
    container = {"name": "kds_etl", "image": "kds-etl", "memory": 2048}
    for family in "kds-etl-daemon", "kds-etl-run":
        ecs.register_task_definition(family=family, containerDefinitions=[container], networkMode="awsvpc")
    network = {"awsvpcConfiguration": {"subnets": [subnet], "securityGroups": [group]}}
    started = ecs.run_task(
        cluster="etl", taskDefinition="kds-etl-daemon", launchType="FARGATE", networkConfiguration=network
    )

    class Description(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"Cluster": "etl", "TaskARN": started["tasks"][0]["taskArn"]}).encode())

    with HTTPServer(("127.0.0.1", 0), Description) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        monkeypatch.setenv("ECS_CONTAINER_METADATA_URI_V4", f"http://127.0.0.1:{server.server_port}")
        yield ecs
        server.shutdown()


@pytest.mark.long
def test_the_sensors_run_becomes_a_task_whose_command_loads_the_data(
    ecs, cloud, new_cloud_site, production_dagster, monkeypatch
):
    site = new_cloud_site(cloud, tenant())
    site.cli("compile")
    image = {path: path.stat().st_mtime_ns for path in (site.root / "data/compiled").rglob("*")}
    site.send(service(3))
    site.intake()
    monkeypatch.setenv("KDS_ETL_HOME", str(site.root))
    bin_folder = Path(sys.executable).parent
    daemon = [bin_folder / "dagster-daemon", "run", "--workspace", site.root / "workspace.yaml"]
    with dg.DagsterInstance.get() as instance:
        assert instance.run_monitoring_enabled
        with iam.served() as actions, subprocess.Popen(daemon) as process:
            try:
                [run] = eventually(lambda: [run for run in instance.get_runs() if "ecs/task_arn" in run.tags])
            finally:
                process.terminate()
        limits = instance.get_concurrency_config().run_queue_config.tag_concurrency_limits
        assert {limit["key"] for limit in limits if "value" in limit} - set(run.tags) == {"dagster/backfill"}
        assert "ecs:RunTask" in actions
        assert {action for action in actions if not action.startswith("s3:")} <= iam.allowed("launcher")

        [task] = ecs.describe_tasks(cluster="etl", tasks=[run.tags["ecs/task_arn"]])["tasks"]
        assert "/kds-etl-run:" in task["taskDefinitionArn"]
        # ECS refuses longer overrides, and shows them to anyone who may describe the task.
        assert len(overrides := json.dumps(task["overrides"])) < 8192
        assert os.environ["PGPASSWORD"] not in overrides
        program, *arguments = task["overrides"]["containerOverrides"][0]["command"]
        subprocess.run([bin_folder / program, *arguments], check=True)
        assert instance.get_run_by_id(run.run_id).status == dg.DagsterRunStatus.SUCCESS
    assert len(site.published("kds_tickets")) == 3
    assert image == {path: path.stat().st_mtime_ns for path in (site.root / "data/compiled").rglob("*")}
