"""Keep Python's garbage collector from walking the libraries' million objects for nothing."""

import atexit
import gc

_USUAL = gc.get_threshold()


def start_and_end_quickly() -> None:
    """For a process of our own. Full collections would take a third of its imports and exit."""
    young, middle, old = _USUAL
    gc.set_threshold(young, middle, 10 * old)
    atexit.register(gc.freeze)


def settle() -> None:
    """For a server that has loaded. A full collection would otherwise stall a stream."""
    gc.freeze()
    gc.set_threshold(*_USUAL)
