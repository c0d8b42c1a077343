"""A real S3 server, SeaweedFS, on loopback."""

import json
import os
import random
import shutil
import socket
import subprocess
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.needs import need

TOOLS = Path(__file__).parents[2] / ".tools" / "bin"
KEY, SECRET = "test-key", "test-secret"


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
    import boto3
    from botocore.config import Config

    weed = shutil.which("weed", path=TOOLS) or shutil.which("weed")
    need(weed, "SeaweedFS: micromamba create -y -p .tools -f infra/test-servers.yaml")
    folder = tmp_path_factory.mktemp("seaweedfs")
    credentials = [{"accessKey": KEY, "secretKey": SECRET}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    master, volume, filer, s3 = _free_ports(4)
    arguments = (
        "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false "
        f"-master.port={master} -volume.port={volume} -filer.port={filer} -s3 -s3.port={s3} "
        "-s3.port.iceberg=0 -s3.config=s3.json -master.volumeSizeLimitMB=64 -volume.max=1000"
    )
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
        subprocess.Popen([weed, *arguments.split()], cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            _wait_until_writable(client, server, folder / "weed.log")
            yield S3Server(endpoint, client)
        finally:
            server.kill()


@pytest.fixture
def s3_bucket(s3_server, monkeypatch):
    """A new bucket's name, with the environment set so that the product reaches it."""
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    name = f"test-{uuid.uuid4().hex[:8]}"
    s3_server.client.create_bucket(Bucket=name)
    return name


def _free_ports(count):
    """SeaweedFS also takes each port + 10000. Both stay below the ports that Linux hands out."""
    candidates = random.Random().sample(range(12000, 22000), 200)
    free = (port for port in candidates if _is_free(port) and _is_free(port + 10000))
    return [next(free) for _ in range(count)]


def _is_free(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def _wait_until_writable(client, server, log):
    from botocore.exceptions import BotoCoreError, ClientError

    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        try:
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket="ready")
            client.put_object(Bucket="ready", Key="ready", Body=b"ready")
            return
        except (BotoCoreError, ClientError):
            time.sleep(0.1)
    pytest.fail(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")
