"""A local copy of part of a bucket, brought up to date by ETag."""

import shutil
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

from polypflow import progress
from polypflow.compute.parallel import map_threads
from polypflow.data.sources.disk import announce, exclusively
from polypflow.errors import InputError
from polypflow.files import hash_values
from polypflow.store.artifacts import path_under
from polypflow.store.s3 import CONNECTIONS, Bucket, S3Object, as_folder, split_address


def mirror(address: str, cache: Path, with_neighbours: bool) -> Path:
    """Copy a prefix or an object; `with_neighbours`, the whole folder that holds the object."""
    name, key = split_address(address)
    bucket = Bucket(name)
    single = bucket.find(key) if key and not key.endswith("/") else None
    if single and not with_neighbours:
        prefix, listing = None, [single]
    else:
        prefix = as_folder(key.rpartition("/")[0] if single else key)
        listing = list(bucket.objects(prefix))
    if not listing:
        raise InputError(f"There is nothing at {address}. Check the path; letter case matters.")

    # One copy a bucket: addresses that overlap share their files.
    home = cache / hash_values(bucket.endpoint, name)[:16]
    with exclusively(home, address), closing(_Copy(bucket, home)) as copy:
        if prefix is not None:
            copy.remove_others(prefix, listing)
        copy.update(listing, address)
        return path_under(copy.root, key)


class _Copy:
    """A bucket's files, and a ledger of the ETag that each had."""

    def __init__(self, bucket: Bucket, home: Path) -> None:
        self.root = home / "files" / bucket.name
        self._bucket = bucket
        self._drafts = home / "drafts"
        self._ledger = sqlite3.connect(home / "ledger.sqlite")
        self._ledger.execute("CREATE TABLE IF NOT EXISTS objects (key TEXT PRIMARY KEY, etag TEXT)")

    def close(self) -> None:
        self._ledger.commit()
        self._ledger.close()

    def remove_others(self, prefix: str, listing: list[S3Object]) -> None:
        listed = {item.key for item in listing}
        query = "SELECT key FROM objects WHERE substr(key, 1, ?) = ?"
        known = self._ledger.execute(query, (len(prefix), prefix))
        for key in [key for (key,) in known if key not in listed]:
            self._remove(key)
            self._ledger.execute("DELETE FROM objects WHERE key = ?", (key,))

    def update(self, listing: list[S3Object], address: str) -> None:
        stale = [item for item in listing if not self._is_current(item)]
        if not stale:
            return
        shutil.rmtree(self._drafts, ignore_errors=True)
        self._drafts.mkdir()
        size = sum(item.size for item in stale)
        announce(f"Copying {len(stale):,} files of {address}", size, len(stale), self._drafts)

        # Entered first with no ETag, so that a kill leaves no file unknown or wrongly trusted.
        record = "INSERT OR REPLACE INTO objects VALUES (?, ?)"
        self._ledger.executemany(record, ((item.key, None) for item in stale))
        self._ledger.commit()
        committed_at = time.monotonic()
        arrivals = map_threads(self._receive, stale, CONNECTIONS)
        for item in progress.track("Copying from S3", arrivals, len(stale)):
            self._ledger.execute(record, (item.key, item.etag))
            if item.size > 2**20 or time.monotonic() - committed_at > 1:
                self._ledger.commit()
                committed_at = time.monotonic()

    def _is_current(self, item: S3Object) -> bool:
        path = path_under(self.root, item.key)
        row = self._ledger.execute("SELECT etag FROM objects WHERE key = ?", (item.key,)).fetchone()
        return row == (item.etag,) and path.is_file()

    def _receive(self, item: S3Object) -> S3Object:
        draft, target = self._drafts / str(threading.get_ident()), self.root / item.key
        try:
            self._bucket.download(item, draft)
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(target)
        except FileNotFoundError as error:
            raise InputError(f"{error} was deleted during the copy. Run again.") from error
        except (FileExistsError, IsADirectoryError, NotADirectoryError) as error:
            raise InputError(
                f"In s3://{self._bucket.name}, {item.key} uses one name for both a file and a "
                "folder. Rename one of them."
            ) from error
        return item

    def _remove(self, key: str) -> None:
        path = self.root / key
        if path.is_file():
            path.unlink()
        # An empty folder would still look like a class or a sequence.
        for folder in path.parents:
            if folder == self.root or not folder.is_dir() or any(folder.iterdir()):
                break
            folder.rmdir()
