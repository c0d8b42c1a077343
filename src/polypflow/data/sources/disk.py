"""Room in the cache: told before it is taken, and refused if it is not there."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from rich.filesize import decimal

from polypflow import progress
from polypflow.errors import LimitError

SPARE_BYTES = 200 * 10**6
BLOCK_BYTES = 4096


def announce(action: str, size: int, files: int, folder: Path) -> None:
    """Say that `action` is about to write `size` bytes into `folder`, or refuse it."""
    free = require_room(action, size + files * BLOCK_BYTES, folder)
    progress.say(f"{action} needs {decimal(size)} of disk; {decimal(free)} is free.")


def require_room(action: str, size: int, folder: Path) -> int:
    """The bytes that are free, if they are enough."""
    free = shutil.disk_usage(folder).free
    if size + SPARE_BYTES > free:
        raise LimitError(
            f"{action} needs {decimal(size)} of disk and some to spare, and {decimal(free)} is "
            "free. Free some space, or use a --workspace on a larger disk."
        )
    return free


@contextmanager
def exclusively(folder: Path, name: str) -> Iterator[None]:
    """Be the one process that writes to a folder of the cache, which holds `name`."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "lock")
    try:
        lock.acquire(timeout=2)
    except Timeout:
        progress.say(f"Waiting for another command that is fetching {name}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
