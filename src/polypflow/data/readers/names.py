"""What the names of folders, files and classes mean."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Literal

from polypflow.data.manifest import Presence, Split

Role = Literal["pictures", "masks", "labels", "previews"]

_ROLE_WORDS: dict[Role, str] = {
    "masks": r"masks?|gts?|ground ?truths?|segmentations?(?: class)?",
    "labels": r"labels?|annotations?|anns?|b?box(?:es)?|xmls?",
    "pictures": r"(?:jpeg ?)?images?|imgs?|originals?|frames?|videos|pictures",
}
_ANY_ROLE = re.compile(rf"\b(?:{'|'.join(_ROLE_WORDS.values())})\b", re.IGNORECASE)
# PolypGen ships its pictures again: with boxes drawn in, and pooled in one folder.
_PREVIEWS = re.compile(r"bbox images?\b.*|images all positive")
_SPLIT = re.compile(r"(train|val|test)(?:ing|id|idation)?(?: ?(?:set|data|data ?set|valid|\d{4}))?")
_SEQUENCE = re.compile(
    r"(?:seq|sequence|case|video|vid|clip|patient|procedure|study|exam) ?\d+\b.*", re.IGNORECASE
)
_CENTRE = re.compile(r"(?:data |cent(?:re|er) )(c?\d+)")
_LIGHT_MODE = re.compile(r"(?<![a-z])(?:wl[ie]?|white light|nbi|bli|lci|fice)(?![a-z])")
_MASK_ENDING = re.compile(r"[_ .-](?:mask|gt|seg|segmentation)$", re.IGNORECASE)

_POLYP = r"polyps?|polyposis|lesions?|tumou?rs?"
_DIAGNOSIS = (
    r"(?:non ?)?(?:adenoma(?:s|tous)?|neoplas(?:tic|ia|m))|hyperplas(?:t?ic|ia)|serrated"
    r"|tubular|(?:tubulo ?)?villous|(?:adeno ?)?carcinoma|cancer|ssl|ssa|ssp|tsa"
    r"|benign|(?:pre ?)?malignant"
)
_PRESENCE: tuple[tuple[Presence, re.Pattern[str]], ...] = (
    ("unknown", re.compile(r".*\b(?:and|or|vs|possible|suspected|unknown|uncertain)\b.*")),
    ("none", re.compile(rf".*\b(?:no|non|not|without) ?(?:an? )?(?:{_POLYP})\b.*")),
    ("none", re.compile(rf"(?:{_POLYP}) ?(?:free|absent|negative)|none|absent|background")),
    ("none", re.compile(r"(?:\d+ )?(?:normal|healthy)(?: (?:cecum|caecum|colon|mucosa))?")),
    ("none", re.compile(r"neg(?:atives?)?(?: only)?|sundatabase negative.*")),
    ("unknown", re.compile(r".*\b(?:no|not|without|ignored?)\b.*")),
    ("polyp", re.compile(rf".*\b(?:{_POLYP}|{_DIAGNOSIS})\b.*|pos(?:itives?)?(?: only)?|present")),
)
_OTHER_OBJECT = re.compile(
    r"\b(?:ignored?|instruments?|tools?|forceps|snares?|clips?|bubbles?|blur|blood|stool"
    r"|art[ei]facts?|specularity|saturation|contrast|reflections?)\b"
)


def _spaced(name: str) -> str:
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", name).split())


@cache
def words(name: str) -> str:
    """`negativeOnly`, `Negative_only` and `negative-only` are all `negative only`."""
    return _spaced(name).casefold()


@cache
def role_of(folder: str) -> Role | None:
    if _PREVIEWS.fullmatch(words(folder)):
        return "previews"
    found = (
        role for role, names in _ROLE_WORDS.items() if re.search(rf"\b(?:{names})\b", words(folder))
    )
    return next(found, None)


@cache
def without_role(folder: str) -> str:
    """What sister folders share: `images_C1` and `masks_C1` are both `C1`."""
    if role_of(folder) is None:
        return folder
    if (rest := _ANY_ROLE.sub("", _spaced(folder)).strip()) == "":
        return ""
    as_written = re.search(r"[\W_]*".join(map(re.escape, rest.split())), folder)
    return as_written[0] if as_written else rest


def without_mask_ending(stem: str) -> str:
    return _MASK_ENDING.sub("", stem)


def split_of(name: str) -> Split | None:
    splits: dict[str, Split] = {"train": "train", "val": "val", "test": "test"}
    match = _SPLIT.fullmatch(words(name))
    return splits[match[1]] if match else None


def names_a_lesion(folder: str) -> bool:
    return bool(re.fullmatch(rf"(?:lesion|{_DIAGNOSIS}) ?\d+", words(folder)))


def split_light_mode(path: Sequence[str]) -> tuple[str, str | None]:
    """The path without the word for its light mode, and that mode."""
    spaced = "/".join(map(words, path))
    found = _LIGHT_MODE.search(spaced)
    mode = found and ("WL" if found[0].startswith("w") else found[0].upper())
    return _LIGHT_MODE.sub("", spaced), mode


def centre_of(folder: str) -> str | None:
    match = _CENTRE.fullmatch(words(folder))
    return match[1].upper() if match else None


def names_a_sequence(folder: str) -> bool:
    return bool(_SEQUENCE.fullmatch(words(folder)))


@cache
def presence_of(class_name: str) -> Presence:
    found = (presence for presence, names in _PRESENCE if names.fullmatch(words(class_name)))
    return next(found, "unknown")


def is_diagnosis(class_name: str) -> bool:
    """True of `adenoma` and `hyperplastic polyp`, but not of a bare `polyp`."""
    return bool(re.search(rf"\b(?:{_DIAGNOSIS})\b", words(class_name)))


def is_other_object(class_name: str) -> bool:
    return presence_of(class_name) == "none" or bool(_OTHER_OBJECT.search(words(class_name)))


def names_a_class(folder: str) -> bool:
    """Stricter than a label, since `polyp_study` and `LDPolypVideo` are only data sets' names."""
    if presence_of(folder) == "polyp":
        plain = rf"(?:\d+ |with |sessile )?(?:(?:{_POLYP}|{_DIAGNOSIS}|pos(?:itives?)?|only) ?)+"
        return bool(re.fullmatch(plain, words(folder))) or (
            names_a_lesion(folder) and is_diagnosis(folder)
        )
    return presence_of(folder) == "none" and words(folder) not in ("none", "background")
