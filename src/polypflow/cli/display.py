"""What a person sees: bars on standard error, then the result on standard output."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout

from rich.console import Console, RenderableType
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

from polypflow import progress


def console(*, stderr: bool = False) -> Console:
    # File names and labels are the user's text, never markup.
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def show(as_json: bool, document: object, lines: Iterable[RenderableType]) -> None:
    """Print a command's result, for a script or for a person."""
    if as_json:
        print(json.dumps(document, indent=2, default=str), flush=True)
        return
    for line in lines:
        if isinstance(line, str):
            print(line, flush=True)
        else:
            console().print(line)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show the library's progress. Where there is no terminal, a long job prints a line a tenth."""
    screen = console(stderr=True)
    bars = Progress(
        TextColumn("{task.description:<22}", markup=False),
        BarColumn(bar_width=24),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.fields[note]}", markup=False),
        console=screen,
        disable=not screen.is_terminal,
        refresh_per_second=4,
    )
    ids: dict[str, TaskID] = {}
    tenths_printed: dict[str, int] = {}

    def listen(event: progress.Event) -> None:
        if event.total is None:
            screen.print(event.label)
            return
        if event.label not in ids:
            ids[event.label] = bars.add_task(event.label, note="")
        bars.update(ids[event.label], completed=event.done, total=event.total, note=event.note)
        task = bars.tasks[ids[event.label]]
        tenth = int(task.percentage // 10)
        is_slow = (task.elapsed or 0) > 5
        if not screen.is_terminal and is_slow and tenth > tenths_printed.get(event.label, 0):
            tenths_printed[event.label] = tenth
            left = f"{task.time_remaining:.0f} s left" if task.time_remaining else ""
            screen.print(f"{event.label}: {task.percentage:.0f}%  {left}  {event.note}".rstrip())

    # A library's stray print must not spoil the one JSON document.
    with redirect_stdout(sys.stderr), bars, progress.listening(listen):
        yield
