"""How the library says how far it is. Like logging, it does not know who listens."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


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


class Printer:
    """A listener for logs: each sentence, and each bar at every tenth."""

    def __init__(self) -> None:
        self._tenths: dict[str, int] = {}

    def __call__(self, event: Event) -> None:
        if event.total is None:
            print(event.label, flush=True)
        elif event.total and (tenth := int(10 * event.done / event.total)) != self._tenths.get(
            event.label, 0
        ):
            self._tenths[event.label] = tenth
            print(f"{event.label}: {10 * tenth}% {event.note}", flush=True)


def send(event: Event) -> None:
    for listener in _listeners:
        listener(event)


def say(sentence: str) -> None:
    send(Event(sentence))


def advance(label: str, done: float, total: float, note: str = "") -> None:
    send(Event(label, done, total, note))


def track[Item](label: str, items: Iterable[Item], total: int) -> Iterator[Item]:
    """Yield the items, moving a bar at most 200 times."""
    stride = max(1, total // 200)
    for done, item in enumerate(items, start=1):
        yield item
        if done % stride == 0 or done == total:
            advance(label, done, total)
