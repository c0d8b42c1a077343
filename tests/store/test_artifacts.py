import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from polypflow.errors import InputError, PolypflowError
from polypflow.store.artifacts import open_store


def test_reads_what_was_last_written(address):
    store = open_store(address)
    store.write("a/b c?.json", b"one")
    store.write("a/b c?.json", b"two")
    assert store.read("a/b c?.json") == b"two"
    with pytest.raises(FileNotFoundError):
        store.read("a/absent")


def test_a_prefix_is_a_folder(address):
    store = open_store(address)
    for key in ["log/2", "log/1", "log/deep/3", "logs/4"]:
        store.write(key, b"x")
    assert list(store.list("log")) == list(store.list("log/")) == ["log/1", "log/2", "log/deep/3"]
    assert len(list(store.list())) == 4
    assert list(store.list("absent")) == []


def test_one_of_many_creators_wins(address):
    store = open_store(address)

    def create(number):
        try:
            store.create("log/1", b"%d" % number)
        except FileExistsError:
            return None
        return b"%d" % number

    with ThreadPoolExecutor(8) as pool:
        winners = [value for value in pool.map(create, range(8)) if value]
    assert winners == [store.read("log/1")]
    assert list(store.list()) == ["log/1"]


def test_folders_go_there_and_back(address, tmp_path):
    files = {"empty": b"", "deep/er/small": b"x", "multipart": os.urandom(9 * 2**20)}
    (tmp_path / "in/deep/er").mkdir(parents=True)
    for name, data in files.items():
        (tmp_path / "in" / name).write_bytes(data)
    open_store(address).upload(tmp_path / "in", "bundle")
    open_store(address).download("bundle", tmp_path / "out")
    assert {name: (tmp_path / "out" / name).read_bytes() for name in files} == files


def test_a_key_cannot_leave_a_folder(tmp_path):
    with pytest.raises(InputError, match="leads outside"):
        open_store(str(tmp_path / "store")).write("../escaped", b"x")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_s3_failures_name_the_fix(s3_bucket, monkeypatch):
    with pytest.raises(InputError, match="no bucket absent-bucket"):
        list(open_store("s3://absent-bucket/x").list())
    with pytest.raises(InputError, match="s3://BUCKET/PATH"):
        open_store("s3://not a bucket/x").read("key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(InputError, match="Check the AWS credentials"):
        open_store(f"s3://{s3_bucket}").read("key")

    monkeypatch.setattr("polypflow.store.s3.ATTEMPTS", 1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(PolypflowError, match=r"Cannot reach .* AWS_ENDPOINT_URL"):
            open_store(f"s3://{s3_bucket}").read("key")
