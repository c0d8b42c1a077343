"""How the library says how far it is. Like logging, it does not know who listens."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True)
class Event:
    """A bar's new position or, without a total, a sentence for the user."""

    label: str
    done: float = 0
    total: float | None = None
    note: str = ""


_listeners: list[Callable[[Event], None]] = []


@contextmanager
def listening(listener: Callable[[Event], None]) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextmanager
def without_sentences() -> Iterator[None]:
    """For work that is done many times over, and would say the same each time."""
    listeners = _listeners.copy()

    def pass_bars(event: Event) -> None:
        for listener in listeners if event.total is not None else ():
            listener(event)

    _listeners[:] = [pass_bars]
    try:
        yield
    finally:
        _listeners[:] = listeners


def ignore(event: Event) -> None:
    pass


def send(event: Event) -> None:
    for listener in _listeners:
        listener(event)


def say(sentence: str) -> None:
    send(Event(sentence))


def advance(label: str, done: float, total: float, note: str = "") -> None:
    send(Event(label, done, total, note))


def track(label: str, items: Iterable[Item], total: int) -> Iterator[Item]:
    """Yield the items, moving a bar at most 200 times."""
    stride = max(1, total // 200)
    for done, item in enumerate(items, start=1):
        yield item
        if done % stride == 0 or done == total:
            advance(label, done, total)
