import gzip
import io
import shutil
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from polypflow import progress
from polypflow.data.sources import archives
from polypflow.data.sources.fetching import fetch
from polypflow.errors import InputError, LimitError, PolypflowError

FILES = {"images/a.jpg": b"a", "images/ü b.jpg": b"bb", "labels.csv": b""}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(files):
    """A value is a file's bytes, or a link's (type, target)."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            if isinstance(data, tuple):
                (info.type, info.linkname), data = data, b""
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def contents(folder):
    files = (path for path in folder.rglob("*") if not path.is_dir())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def unpack(tmp_path):
    def run(name, data=None):
        if data is not None:
            (tmp_path / name).write_bytes(data)
        return fetch(str(tmp_path / name), tmp_path / "the cache")

    return run


@pytest.fixture(params=[("set.ZIP", zipped), ("set.tar.gz", tarred)], ids=["zip", "tar"])
def packed(request, unpack):
    name, pack = request.param
    return lambda files=None: unpack(name, files and pack(files))


def test_local_paths_are_used_as_they_are(tmp_path):
    assert fetch(str(tmp_path), tmp_path / "cache") == tmp_path
    with pytest.raises(InputError, match="absent does not exist"):
        fetch(str(tmp_path / "absent"), tmp_path / "cache")
    assert list(tmp_path.iterdir()) == []


def test_unpacks_once_and_again_when_replaced(packed):
    folder = packed(FILES)
    assert contents(folder) == FILES
    said = []
    with progress.listening(said.append):
        assert packed() == folder
    assert said == []
    assert packed({"labels.csv": b"new"}) == folder
    assert contents(folder) == {"labels.csv": b"new"}


def test_an_archive_of_one_folder_stands_for_it(packed):
    folder = packed({"Kvasir/a.jpg": b"a", "__MACOSX/Kvasir/._a.jpg": b"litter"})
    assert (folder.name, contents(folder)) == ("Kvasir", {"a.jpg": b"a"})


def test_nested_archives_are_unpacked_beside_what_is_there(packed):
    inner = tarred({"b.jpg": b"inner", "more.zip": zipped({"c.jpg": b"c"})})
    folder = packed({"one.tgz": inner, "one/b.jpg": b"outer"})
    assert contents(folder) == {
        "one/b.jpg": b"outer",
        "one_/b.jpg": b"inner",
        "one_/more/c.jpg": b"c",
    }


@pytest.mark.parametrize("name", ["../x", "a/../../x", "..\\x", "{folder}/x"])
def test_no_member_is_written_outside(packed, tmp_path, name):
    with pytest.raises(InputError, match="leads outside"):
        packed({"fine": b"1", name.format(folder=tmp_path): b"2"})
    assert not [*tmp_path.rglob("x"), *tmp_path.rglob("fine")]


def test_links_never_lead_outside(unpack, tmp_path):
    (tmp_path / "private").write_bytes(b"private")
    members = {
        "a/real": b"real",
        "a/soft": (tarfile.SYMTYPE, "real"),
        "hard": (tarfile.LNKTYPE, "a/real"),
        "peek": (tarfile.LNKTYPE, str(tmp_path / "private")),
        "door": (tarfile.SYMTYPE, str(tmp_path)),
        "door/private": b"overwritten",
    }
    folder = unpack("set.tgz", tarred(members))
    real = dict.fromkeys(["a/real", "a/soft", "hard"], b"real")
    assert contents(folder) == real | {"door/private": b"overwritten"}
    assert (tmp_path / "private").read_bytes() == b"private"


@pytest.mark.parametrize(
    ("limit", "files", "message"),
    [
        ("MAX_UNPACKED_BYTES", {"a": b"12", "b": b"3"}, "unpacks to more"),
        ("MAX_MEMBERS", dict.fromkeys("abc", b""), "more than 2 members"),
        ("MAX_MEMBERS", {"a.zip": zipped({"a": b"", "b": b""})}, "more than 2 members"),
        ("MAX_DEPTH", {"a.zip": zipped({"b.zip": zipped({"c": b""})})}, "more than 2 deep"),
    ],
)
def test_limits(packed, tmp_path, monkeypatch, limit, files, message):
    monkeypatch.setattr(archives, limit, 2)
    with pytest.raises(LimitError, match=message):
        packed(files)
    assert [path.name for path in tmp_path.glob("the cache/*/*/*")] in ([], ["lock"])


def test_what_cannot_fit_is_refused(packed, monkeypatch):
    usage = shutil.disk_usage("/")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(LimitError, match=r"needs 12\.3 kB .* 1\.0 kB is free"):
        packed(FILES)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("set.zip", zipped(FILES)[:-30], "damaged or cut off"),
        ("set.tgz", tarred(FILES)[:-60], "damaged or cut off"),
        ("set.tar", b"<html>", "damaged or cut off"),
        ("set.zip", zipped({"a": b"1", "a/b": b"2"}), "both a file and a folder"),
    ],
    ids=["zip", "tar", "page", "clash"],
)
def test_broken_archives(unpack, name, data, message):
    with pytest.raises(InputError, match=message):
        unpack(name, data)


def test_a_plain_tar_cut_between_members_is_not_taken_for_whole(unpack):
    with pytest.raises(InputError, match="cut off"):
        unpack("set.tar", gzip.decompress(tarred({"a": b"1", "b": b"2"}))[:1024])


def test_an_interrupted_unpacking_goes_on(packed, monkeypatch):
    def copy_one_byte(source, target, _):
        target.write(source.read(1))
        if source.read(1):
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(PolypflowError, match="No space"):
        patch.setattr(shutil, "copyfileobj", copy_one_byte)
        packed(FILES)
    said = []
    with progress.listening(said.append):
        assert contents(packed()) == FILES
    assert "needs 2 bytes" in said[0].label


def test_two_at_once_unpack_once(tmp_path):
    files = {f"{number}.jpg": b"x" for number in range(200)}
    (tmp_path / "set.zip").write_bytes(zipped(files))
    said = []
    with progress.listening(said.append), ThreadPoolExecutor(2) as pool:
        folders = pool.map(fetch, [str(tmp_path / "set.zip")] * 2, [tmp_path / "cache"] * 2)
        assert [contents(folder) for folder in folders] == [files, files]
    assert sum(" needs " in event.label for event in said) == 1
