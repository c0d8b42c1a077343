"""Which of a source's classes are polyps. An instrument's box must never become one."""

from collections import defaultdict
from dataclasses import replace
from typing import Literal

from polypflow.data.findings import Finding
from polypflow.data.manifest import Presence
from polypflow.data.readers import names
from polypflow.data.readers.source import Source, Statement


def keep_polyps(source: Source) -> None:
    uses: dict[str, list[Statement]] = defaultdict(list)
    for statement in source.statements:
        for lesion in statement.entry.lesions:
            if lesion.category:
                uses[lesion.category].append(statement)
    polyps = {name for name in uses if names.presence_of(name) == "polyp"}
    objects = {name for name in uses if names.is_other_object(name)}
    others = objects - polyps
    # A name may say neither, or both, like `polyp snare`.
    unclear = [name for name in uses if (name in polyps) == (name in objects)]
    has_polyp_class = any(
        names.presence_of(name) == "polyp" for name in (*uses, *source.declared_classes)
    )

    def report(
        code: str, name: str, message: str, action: Literal["error", "left out", "noted"]
    ) -> None:
        source.findings.append(Finding(code, uses[name][0].label_file.path, message, action))

    if len(unclear) == 1 and not has_polyp_class:
        sole = unclear.pop()
        report("class-taken-as-polyp", sole, f"The class {sole!r} is taken to be polyps.", "noted")
        has_polyp_class = True
    for name in unclear:
        message = (
            f"Is the class {name!r} a polyp? Name it `polyp`, or put `ignore` in its name "
            "(for YOLO, under `names` in data.yaml)."
        )
        report("unclear-class", name, message, "error")
    for name in sorted(others):
        if has_polyp_class or unclear:
            message = f"{len(uses[name])} boxes of the class {name!r} are not polyps."
            report("other-class", name, message, "left out")
        else:
            message = f"These labels mark {name!r} and no polyps. Leave this set out of the data."
            report("no-polyp-class", name, message, "error")
    if others:
        source.statements = [_without(others, statement) for statement in source.statements]


def _without(categories: set[str], statement: Statement) -> Statement:
    entry = statement.entry
    lesions = tuple(lesion for lesion in entry.lesions if lesion.category not in categories)
    if len(lesions) == len(entry.lesions):
        return statement
    presence: Presence = "polyp" if lesions else "none"
    return statement._replace(entry=replace(entry, lesions=lesions, presence=presence))
