"""S3, and servers that speak it. The endpoint and credentials are the standard AWS settings."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import boto3
import botocore.session
from boto3.exceptions import Boto3Error
from botocore import exceptions as aws
from botocore.config import Config

from polypflow.compute.parallel import map_threads
from polypflow.errors import InputError, PolypflowError
from polypflow.files import atomic
from polypflow.store.artifacts import files_under, path_under

CONNECTIONS = 16
MULTIPART_BYTES = 8 * 2**20
ATTEMPTS = 4


class S3Object(NamedTuple):
    key: str
    size: int
    etag: str


class Bucket:
    """A bucket whose failures are sentences. Threads may share one."""

    def __init__(self, name: str) -> None:
        self.name = name
        with self._explained():
            self._client = _new_client()

    @property
    def endpoint(self) -> str:
        return self._client.meta.endpoint_url

    def objects(self, prefix: str) -> Iterator[S3Object]:
        """Every object whose key starts with `prefix`, but for the markers of empty folders."""
        paginator = self._client.get_paginator("list_objects_v2")
        with self._explained(prefix):
            for page in paginator.paginate(Bucket=self.name, Prefix=prefix):
                for item in page.get("Contents", ()):
                    if not item["Key"].endswith("/"):
                        yield S3Object(item["Key"], item["Size"], item["ETag"].strip('"'))

    def find(self, key: str) -> S3Object | None:
        with suppress(FileNotFoundError), self._explained(key):
            head = self._client.head_object(Bucket=self.name, Key=key)
            # Some servers answer for a folder as if it were an object, but give it no ETag.
            if etag := head.get("ETag", "").strip('"'):
                return S3Object(key, head["ContentLength"], etag)
        return None

    def read(self, key: str) -> bytes:
        with self._explained(key):
            # botocore retries a request, but not a body that breaks off.
            for _ in range(ATTEMPTS - 1):
                with suppress(aws.ResponseStreamingError, aws.IncompleteReadError):
                    return self._get(key)
            return self._get(key)

    def write(self, key: str, data: bytes, **conditions: str) -> None:
        put = partial(self._client.put_object, Bucket=self.name, Key=key, Body=data, **conditions)
        with self._explained(key):
            # S3 tells one of two conditional writers in flight to try again.
            for attempt in range(ATTEMPTS - 1):
                try:
                    put()
                    return
                except aws.ClientError as error:
                    if error.response["Error"].get("Code") != "ConditionalRequestConflict":
                        raise
                time.sleep(0.1 * 2**attempt)
            put()

    def download(self, item: S3Object, target: Path) -> None:
        # The transfer manager's threads and extra request cost more than a small object does.
        if item.size < MULTIPART_BYTES:
            target.write_bytes(self.read(item.key))
            return
        with self._explained(item.key), target.open("wb") as file:
            self._client.download_fileobj(self.name, item.key, file)

    def upload(self, source: Path, key: str) -> None:
        if source.stat().st_size < MULTIPART_BYTES:
            self.write(key, source.read_bytes())
            return
        with self._explained(key), source.open("rb") as file:
            self._client.upload_fileobj(file, self.name, key)

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError), self._explained(key):
            self._client.delete_object(Bucket=self.name, Key=key)

    def _get(self, key: str) -> bytes:
        return self._client.get_object(Bucket=self.name, Key=key)["Body"].read()

    @contextmanager
    def _explained(self, key: str = "") -> Iterator[None]:
        address = f"s3://{self.name}/{key}"
        try:
            yield
        except aws.ClientError as error:
            raise self._refusal(error, address) from error
        except (aws.NoCredentialsError, aws.PartialCredentialsError) as error:
            raise InputError(
                f"There are no credentials for {address}. Set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; for an EC2 instance role, "
                "AWS_EC2_METADATA_DISABLED=false."
            ) from error
        except aws.ParamValidationError as error:
            raise InputError(f"{address} is not an S3 address. Write s3://BUCKET/PATH.") from error
        except aws.SSLError as error:
            raise PolypflowError(
                f"No trusted connection to {self.endpoint}. "
                "If it has a private certificate, name its authority's file in AWS_CA_BUNDLE."
            ) from error
        except (aws.ConnectionError, aws.HTTPClientError) as error:
            raise PolypflowError(
                f"Cannot reach {address} at {self.endpoint}. "
                "Check the network and AWS_ENDPOINT_URL."
            ) from error
        except (aws.BotoCoreError, Boto3Error, ValueError) as error:
            raise PolypflowError(f"Cannot use {address}: {error}") from error

    def _refusal(self, error: aws.ClientError, address: str) -> Exception:
        code = error.response["Error"].get("Code", "")
        status = error.response["ResponseMetadata"].get("HTTPStatusCode")
        if code == "NoSuchBucket":
            return InputError(
                f"There is no bucket {self.name} at {self.endpoint}. "
                "Create it, or check its name and AWS_ENDPOINT_URL."
            )
        if status == 404:
            return FileNotFoundError(address)
        if status == 412:
            return FileExistsError(address)
        if status in (401, 403):
            return InputError(
                f"Access to {address} was refused ({code}). "
                "Check the AWS credentials and what they may do."
            )
        return PolypflowError(
            f"S3 failed on {address}: {code} {error.response['Error'].get('Message')}"
        )


class S3Store:
    def __init__(self, address: str) -> None:
        self.address = address.rstrip("/")
        bucket, path = split_address(address)
        self._bucket = Bucket(bucket)
        self._root = as_folder(path)

    def read(self, key: str) -> bytes:
        return self._bucket.read(self._root + key)

    def write(self, key: str, data: bytes) -> None:
        self._bucket.write(self._root + key, data)

    def create(self, key: str, data: bytes) -> None:
        self._bucket.write(self._root + key, data, IfNoneMatch="*")

    def list(self, prefix: str = "") -> Iterator[str]:
        for item in self._bucket.objects(self._root + as_folder(prefix)):
            yield item.key.removeprefix(self._root)

    def put(self, key: str, file: Path) -> None:
        self._bucket.upload(file, self._root + key)

    def get(self, key: str, spare: Path) -> Path:
        if not (item := self._bucket.find(self._root + key)):
            raise FileNotFoundError(key)
        if not spare.exists():
            with atomic(spare) as draft:
                self._bucket.download(item, draft)
        return spare

    def delete(self, prefix: str) -> None:
        for key in [*self.list(prefix), prefix]:
            self._bucket.delete(self._root + key)

    def upload(self, folder: Path, prefix: str) -> None:
        start = self._root + as_folder(prefix)

        def send(path: Path) -> None:
            self._bucket.upload(path, start + path.relative_to(folder).as_posix())

        for _ in map_threads(send, files_under(folder), CONNECTIONS):
            pass

    def download(self, prefix: str, folder: Path) -> None:
        start = self._root + as_folder(prefix)

        def receive(item: S3Object) -> None:
            with atomic(path_under(folder, item.key.removeprefix(start))) as draft:
                self._bucket.download(item, draft)

        for _ in map_threads(receive, self._bucket.objects(start), CONNECTIONS):
            pass


def split_address(address: str) -> tuple[str, str]:
    """The bucket and the key. Unlike a URL's path, a key may hold `?`, `#` and `%`."""
    bucket, _, key = address.removeprefix("s3://").partition("/")
    return bucket, key


def as_folder(key: str) -> str:
    return key.rstrip("/") + "/" if key else ""


def _new_client() -> Any:
    session = botocore.session.get_session()
    # We read no dates, and parsing them is most of the cost of a listing.
    session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=str)
    config = Config(
        retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
        connect_timeout=10,
        max_pool_connections=4 * CONNECTIONS,
    )
    return boto3.Session(botocore_session=session).client("s3", config=config)
