"""From a diagnosis as it was written to benign or premalignant. Only whole texts ever match."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, get_args

from polypflow.data.tables import read_table, write_table
from polypflow.errors import InputError

Histology = Literal["benign", "premalignant", "exclude"]

_CARCINOMAS = "carcinoma|adenocarcinoma|cancer|malignant|invasive carcinoma|intramucosal carcinoma"
# These only refuse a slip in the user's map. They never give a text its class.
_IS_CANCER = re.compile(r"carcinoma|cancer")
_DENIES = re.compile(r"\b(?:no|not|non|negative|without|free)\b")
_KNOWN: dict[Histology, str] = {
    "premalignant": (
        "premalignant|neoplastic|adenoma|adenomas|adenomatous|adenomatous polyp|tubular adenoma"
        "|villous adenoma|tubulovillous adenoma|tubular adenoma lgd|tubular adenoma hgd"
        "|tubulovillous adenoma lgd|tubulovillous adenoma hgd|serrated|serrated adenoma|ssl|ssa|ssp"
        "|ssa p|tsa|sessile serrated lesion|sessile serrated adenoma|sessile serrated polyp"
        f"|traditional serrated adenoma|{_CARCINOMAS}"
    ),
    "benign": (
        "benign|non neoplastic|nonneoplastic|hyperplastic|hyperplasic|hyperplastic polyp"
        "|hyperplastic polyps|inflammatory polyp"
    ),
    "exclude": "not retrieved|lost|insufficient tissue|unknown|undefined",
}


def plain(diagnosis: str) -> str:
    """Case, spacing and mere separators make no difference. A `?`, `+` or `<` does."""
    return " ".join(re.sub(r"[_,.;:/()'-]", " ", diagnosis.casefold()).split())


def read_label_map(path: Path | None) -> dict[str, Histology]:
    """The usual terms, with the user's own table of `diagnosis` and `class` over them."""
    usual = {text: name for name, texts in _KNOWN.items() for text in texts.split("|")}
    own: dict[str, Histology] = {}
    columns = {"diagnosis": ("histology", "text", "value"), "class": ("label", "risk")}
    for row in read_table(path, columns, required=columns).rows if path else ():
        text = plain(row["diagnosis"])
        name = next((one for one in get_args(Histology) if one == row["class"].casefold()), None)
        if name is None:
            raise row.error(f"write benign, premalignant or exclude for {row['diagnosis']!r}.")
        if name == "benign" and _IS_CANCER.search(text) and not _DENIES.search(text):
            raise row.error(f"{row['diagnosis']!r} is never benign.")
        if own.setdefault(text, name) != name:
            raise row.error(f"{row['diagnosis']!r} is already mapped to {own[text]}.")
    return usual | own


def require_known(texts: Iterable[str], label_map: Mapping[str, Histology], starter: Path) -> None:
    """On a text that the map lacks, stop, and write a map of all the texts to fill in."""
    found = {plain(text): text for text in sorted(set(texts))}
    unknown = [text for key, text in found.items() if key not in label_map]
    if not unknown:
        return
    rows = [(text, label_map.get(key, "")) for key, text in found.items()]
    write_table(starter, ("diagnosis", "class"), sorted(rows, key=lambda row: row[1]))
    raise InputError(
        f"{len(unknown)} diagnoses are not in the label map, such as {unknown[0]!r}. Copy {starter}"
        ",\nfill in benign, premalignant or exclude, and pass the copy as --label-map."
    )
