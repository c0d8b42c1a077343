"""A real S3 server, SeaweedFS, on loopback."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.commands import free_port
from support.needs import need

TOOLS = Path(__file__).parents[2] / ".tools" / "bin"
KEY, SECRET = "test-key", "test-secret"
BUCKET = "hospital"
"""All tests share it: SeaweedFS takes seconds to make room for a new one."""


@dataclass(frozen=True)
class S3Server:
    endpoint: str
    client: object

    @property
    def environment(self):
        """The standard AWS settings that lead to this server, and to no one's own account."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": self.endpoint,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_SESSION_TOKEN": "",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as server:
        yield server


@contextmanager
def seaweedfs(folder):
    import boto3
    from botocore.config import Config

    weed = shutil.which("weed", path=TOOLS) or shutil.which("weed")
    need(weed, "SeaweedFS: micromamba create -y -p .tools -f infra/test-servers.yaml")
    credentials = [{"accessKey": KEY, "secretKey": SECRET}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    master, volume, filer, s3 = (free_port() for _ in range(4))
    arguments = (
        "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false "
        f"-master.port={master} -volume.port={volume} -filer.port={filer} -s3 -s3.port={s3} "
        "-s3.port.iceberg=0 -s3.config=s3.json -master.volumeSizeLimitMB=1024 -volume.max=100"
    )
    one_volume = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    endpoint = f"http://127.0.0.1:{s3}"
    client = boto3.client(
        "s3",
        endpoint_url=endpoint,
        aws_access_key_id=KEY,
        aws_secret_access_key=SECRET,
        region_name="us-east-1",
        config=Config(retries={"total_max_attempts": 1}, max_pool_connections=16),
    )
    with (
        (folder / "weed.log").open("wb") as log,
        subprocess.Popen(
            [weed, *arguments.split()], cwd=folder, env=one_volume, stdout=log, stderr=log
        ) as server,
    ):
        try:
            _wait_until_writable(client, server, folder / "weed.log")
            yield S3Server(endpoint, client)
        finally:
            server.kill()
            for port in (master, volume, filer, s3):
                for number in (port, port + 10000):
                    for left_behind in Path("/tmp").glob(f"seaweedfs-*-{number}.sock"):
                        left_behind.unlink()


@pytest.fixture
def s3_bucket(s3_server, monkeypatch):
    """An empty bucket's name, with the environment set so that the product reaches it."""
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    client = s3_server.client
    for page in client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET):
        if objects := [{"Key": item["Key"]} for item in page.get("Contents", ())]:
            client.delete_objects(Bucket=BUCKET, Delete={"Objects": objects})
    return BUCKET


def _wait_until_writable(client, server, log):
    from botocore.exceptions import BotoCoreError, ClientError

    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        try:
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket=BUCKET)
            # After its first write, SeaweedFS holds further ones for a warm-up of 15 s.
            for _ in range(2):
                client.put_object(Bucket=BUCKET, Key="ready", Body=b"ready")
            return
        except BotoCoreError, ClientError:
            time.sleep(0.1)
    pytest.fail(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")
