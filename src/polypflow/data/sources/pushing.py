"""`polypflow data push`: copy a data set to S3. What is there already is not sent again."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from polypflow import progress
from polypflow.compute.parallel import map_threads
from polypflow.errors import InputError
from polypflow.store.s3 import CONNECTIONS, MULTIPART_BYTES, Bucket, as_folder, split_address


class Pushed(NamedTuple):
    address: str
    sent: int
    unchanged: int
    only_there: int


def push(source: Path, address: str, *, delete: bool) -> Pushed:
    """With `delete`, what a folder no longer holds is deleted there too."""
    if not address.startswith("s3://"):
        raise InputError(f"{address} is not an S3 address. Write s3://BUCKET/PATH.")
    name, key = split_address(address)
    if source.is_file():
        key = key + source.name if key.endswith("/") or not key else key
        files = {key: source}
    elif not (files := {as_folder(key) + one: source / one for one in _visible_files(source)}):
        raise InputError(f"{source} does not exist, or holds no files.")
    elif delete and not key.strip("/"):
        raise InputError("--delete needs a path within the bucket, which may hold other things.")
    bucket = Bucket(name)
    there = {
        one.key: one.etag for one in bucket.objects(key if source.is_file() else as_folder(key))
    }

    def send(its_key: str) -> bool:
        if is_new := its_key not in there or there[its_key] != _etag(files[its_key]):
            bucket.upload(files[its_key], its_key)
        return is_new

    sent = sum(progress.track("Uploading", map_threads(send, files, CONNECTIONS), len(files)))
    others = there.keys() - files.keys() if source.is_dir() else set()
    for other in others if delete else ():
        bucket.delete(other)
    return Pushed(f"s3://{name}/{key}", sent, len(files) - sent, len(others))


def _visible_files(folder: Path) -> list[str]:
    """Links are followed, as the readers follow them."""
    found = []
    for place, folders, names in os.walk(folder, followlinks=True):
        is_loop = any(Path(place).samefile(parent) for parent in Path(place).parents)
        folders[:] = [] if is_loop else [one for one in folders if not one.startswith(".")]
        paths = (Path(place, name) for name in names if not (is_loop or name.startswith(".")))
        found += [path.relative_to(folder).as_posix() for path in paths if path.is_file()]
    return sorted(found)


def _etag(path: Path) -> str:
    """As S3 gives it for what we upload. Where it differs, as with KMS, the file is sent again."""
    with path.open("rb") as file:
        chunks = iter(lambda: file.read(MULTIPART_BYTES), b"")
        parts = [hashlib.md5(chunk, usedforsecurity=False).digest() for chunk in chunks]
    if path.stat().st_size < MULTIPART_BYTES:
        return parts[0].hex() if parts else hashlib.md5(usedforsecurity=False).hexdigest()
    return f"{hashlib.md5(b''.join(parts), usedforsecurity=False).hexdigest()}-{len(parts)}"
