"""moto's S3 server on 127.0.0.1. To use it, import the fixtures `s3` and `s3_server` into a test module."""

import logging
import uuid
from dataclasses import dataclass
from typing import Any

import pytest

KEY, SECRET, REGION = "dummy-key", "dummy/se+cret", "us-east-1"


@dataclass(frozen=True)
class Bucket:
    name: str
    endpoint: str
    client: Any  # boto3's, as a witness that shares no code with pyarrow

    def uri(self, key, credentials=""):
        """`credentials` is such as "key:secret@". Without them, those of the environment count."""
        return f"s3://{credentials}{self.name}/{key}?region={REGION}&scheme=http&endpoint_override={self.endpoint}"

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def keys(self):
        return [each["Key"] for each in self.client.list_objects_v2(Bucket=self.name).get("Contents", [])]


@pytest.fixture(scope="module")
def s3_server():
    """The server's host and port."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    yield f"127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def s3(s3_server, monkeypatch):
    """An empty bucket, with dummy keys in the environment and the metadata look-up off."""
    import boto3

    settings = {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_ENDPOINT_URL": f"http://{s3_server}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    client = boto3.Session(KEY, SECRET, region_name=REGION).client("s3", endpoint_url=f"http://{s3_server}")
    bucket = Bucket(f"bucket-{uuid.uuid4().hex}", s3_server, client)
    client.create_bucket(Bucket=bucket.name)
    return bucket
