"""Keep Python's garbage collector from walking the libraries' million objects for nothing."""

import atexit
import gc
import os
import sys

_USUAL = gc.get_threshold()


def start_and_end_quickly() -> None:
    """For a process of our own. Full collections would take a third of its imports and exit."""
    young, middle, old = _USUAL
    gc.set_threshold(young, middle, 10 * old)
    atexit.register(_skip_the_last_collection)


def settle() -> None:
    """For a server that has loaded. A full collection would otherwise stall a stream."""
    gc.freeze()
    gc.set_threshold(*_USUAL)


def _skip_the_last_collection() -> None:
    gc.freeze()
    if "triton" in sys.modules:  # Its bindings would list on standard error what was not freed.
        sys.stderr.flush()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
