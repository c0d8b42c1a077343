"""Errors that a person can act on. The command line prints them without a traceback."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

DISK_FULL = "The disk is full. Free some space."


class PolypflowError(Exception):
    """The work failed. The message names the cause and the fix in a line or two."""

    exit_code = 1


class InputError(PolypflowError):
    """The user's data, recipe or options are wrong."""

    exit_code = 2


class FormatError(InputError):
    """The input is no kind of image or video that we read."""


class LimitError(InputError):
    """The input is past a stated limit."""


@contextmanager
def explaining_a_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise PolypflowError(DISK_FULL) from error
