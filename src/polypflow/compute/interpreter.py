"""Paths for libraries that paste them, unquoted, into shell commands: Ray and `kfp.local`."""

import os
import shlex
import sys
import tempfile
from pathlib import Path

MAX_TEMPORARY_ROOT_BYTES = 50
"""Ray's sockets lie below it, and a socket's whole path may have only 103 bytes on macOS."""


def make_plain_folder() -> Path:
    """A new private temporary folder, whose path is short and needs no quoting."""
    root = tempfile.gettempdir()
    is_usable = _is_plain(root) and len(os.fsencode(root)) <= MAX_TEMPORARY_ROOT_BYTES
    return Path(tempfile.mkdtemp(prefix="polypflow-", dir=root if is_usable else "/tmp"))


def plain_python(folder: Path) -> str:
    """This interpreter, by way of a link in `folder` if its own path needs quoting.

    The link is to the whole environment, so that the interpreter finds its packages and gives
    the plain path as its own `sys.executable`.
    """
    if _is_plain(sys.executable):
        return sys.executable
    executable, link = Path(sys.executable), folder / "environment"
    if not link.is_symlink():
        link.symlink_to(executable.parents[1])
    return str(link / executable.parent.name / executable.name)


def _is_plain(path: str) -> bool:
    return shlex.quote(path) == path
