"""Ordinary cron, in the form that KFP reads: six fields, seconds first, and Sunday only as 0."""

import re

from polypflow.errors import InputError

_MONTHS = ["", "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]
_FIELDS: list[tuple[str, int, int, list[str]]] = [
    ("minute", 0, 59, []),
    ("hour", 0, 23, []),
    ("day of the month", 1, 31, []),
    ("month", 1, 12, _MONTHS),
    ("day of the week", 0, 7, _DAYS),
]
_WORDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
}
_PART = re.compile(r"(?:\*|(\w+)(?:-(\w+))?)(?:/([1-9][0-9]*))?", re.ASCII)


def for_kfp(cron: str) -> str:
    text = cron.strip().lower()
    fields = _WORDS.get(text, text).split()
    if len(fields) != len(_FIELDS):
        raise InputError(
            f"--cron {cron!r} needs five fields: minute, hour, day, month and weekday, as in "
            "'30 2 * * *'."
        )
    *_, weekdays = (_values(field, *rule) for field, rule in zip(fields, _FIELDS, strict=True))
    if fields[-1] != "*":
        fields[-1] = ",".join(map(str, sorted({day % 7 for day in weekdays})))
    return " ".join(["0", *fields])


def _values(field: str, title: str, low: int, high: int, names: list[str]) -> set[int]:
    def number(word: str) -> int:
        return names.index(word) if word in names else int(word) if word.isdecimal() else -1

    values: set[int] = set()
    for part in field.split(","):
        first, last, step = match.groups() if (match := _PART.fullmatch(part)) else ("?", "", "")
        start = number(first) if first else low
        stop = number(last) if last else high if step or not first else start
        if not low <= start <= stop <= high:
            raise InputError(f"--cron: {part!r} is no {title}, which goes from {low} to {high}.")
        values.update(range(start, stop + 1, int(step or 1)))
    return values
