"""Errors that a person can act on. The command line prints them without a traceback."""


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
