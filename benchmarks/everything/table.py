"""A row: one thing at two sizes, and the floor under the larger."""

from collections.abc import Callable
from typing import Any

from common import Finished

SCALES = (1, 10)
HEADER = (
    "| what | small input | time | tenfold | peak memory | floor | tenfold ÷ floor |\n"
    + "| --- " * 7
    + "|"
)


def row(
    name: str,
    small: str,
    run: Callable[[int], Finished],
    floor: str,
    floor_seconds: Callable[[dict[str, Any]], float],
) -> None:
    """`run` is given the scale, and `floor_seconds` the larger run's result."""
    few, many = map(run, SCALES)
    cells = [f"`{name}`", small, _time(few.seconds), _time(many.seconds)]
    cells += [f"{few.peak_gb:.2f}, {many.peak_gb:.2f} GB", floor]
    print(
        "|", " | ".join(cells), f"| {many.seconds / floor_seconds(many.document):.1f} |", flush=True
    )


def _time(seconds: float) -> str:
    return f"{1000 * seconds:.2g} ms" if seconds < 0.0995 else f"{seconds:.3g} s"
