import pytest

from polypflow.data.sources.fetching import fetch, fetch_file
from polypflow.errors import InputError, PolypflowError
from polypflow.store import s3
from polypflow.store.artifacts import files_under

pytestmark = pytest.mark.slow


@pytest.fixture
def put(s3_server, s3_bucket):
    def run(objects):
        for key, data in objects.items():
            s3_server.client.put_object(Bucket=s3_bucket, Key=key, Body=data)

    return run


@pytest.fixture
def downloaded(monkeypatch):
    keys, download = [], s3.Bucket.download

    def record(bucket, item, target):
        download(bucket, item, target)
        keys.append(item.key)

    monkeypatch.setattr(s3.Bucket, "download", record)
    return keys


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files_under(folder)}


def test_a_second_run_moves_only_what_changed(put, s3_server, s3_bucket, downloaded, tmp_path):
    put({"set/same ü+%.jpg": b"1", "set/edit": b"2", "set/old/gone": b"3", "set2/other": b"4"})
    other = fetch(f"s3://{s3_bucket}/set2/", tmp_path)
    folder = fetch(f"s3://{s3_bucket}/set", tmp_path)
    mtime = (folder / "same ü+%.jpg").stat().st_mtime_ns

    put({"set/edit": b"5", "set/new": b"6"})
    s3_server.client.delete_object(Bucket=s3_bucket, Key="set/old/gone")
    downloaded.clear()
    assert fetch(f"s3://{s3_bucket}/set/", tmp_path) == folder
    assert sorted(downloaded) == ["set/edit", "set/new"]
    assert contents(folder) == {"same ü+%.jpg": b"1", "edit": b"5", "new": b"6"}
    assert (folder / "same ü+%.jpg").stat().st_mtime_ns == mtime
    assert not (folder / "old").exists()
    assert contents(other) == {"other": b"4"}


def test_a_table_brings_its_neighbours_only_as_data(put, s3_bucket, tmp_path):
    put({"set/labels.csv": b"images/a.jpg", "set/images/a.jpg": b"a", "elsewhere": b"x"})
    table = fetch_file(f"s3://{s3_bucket}/set/labels.csv", tmp_path)
    assert contents(table.parents[1]).keys() == {"set/labels.csv"}
    assert fetch(f"s3://{s3_bucket}/set/labels.csv", tmp_path) == table
    assert contents(table.parents[1]).keys() == {"set/labels.csv", "set/images/a.jpg"}


def test_an_interrupted_copy_goes_on_across_pages(
    put, s3_bucket, downloaded, tmp_path, monkeypatch
):
    objects = {f"{number:02}": b"%d" % number for number in range(12)}
    put(objects)
    new_client, read = s3._new_client, s3.Bucket.read

    def with_small_pages():
        client = new_client()
        event = "provide-client-params.s3.ListObjectsV2"
        client.meta.events.register(event, lambda params, **_: params.update(MaxKeys=5))
        return client

    def break_off(bucket, key):
        if key >= "09":
            raise PolypflowError("The network is down.")
        return read(bucket, key)

    monkeypatch.setattr(s3, "_new_client", with_small_pages)
    with monkeypatch.context() as patch, pytest.raises(PolypflowError, match="down"):
        patch.setattr(s3.Bucket, "read", break_off)
        fetch(f"s3://{s3_bucket}", tmp_path)
    downloaded.clear()
    assert contents(fetch(f"s3://{s3_bucket}", tmp_path)) == objects
    assert sorted(downloaded) == ["09", "10", "11"]


def test_an_empty_prefix_is_bad_input(s3_bucket, tmp_path):
    with pytest.raises(InputError, match="nothing at"):
        fetch(f"s3://{s3_bucket}/absent", tmp_path)


def test_no_key_is_written_outside(s3_bucket, tmp_path, monkeypatch):
    # AWS keeps such keys as they are; SeaweedFS cannot hold one.
    listing = [s3.S3Object("set/../../../../../x", 1, "etag")]
    monkeypatch.setattr(s3.Bucket, "objects", lambda *_: listing)
    with pytest.raises(InputError, match="leads outside"):
        fetch(f"s3://{s3_bucket}/set/", tmp_path / "cache")
    assert not list(tmp_path.rglob("x"))
