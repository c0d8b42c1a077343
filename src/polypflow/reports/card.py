"""The model card. It travels with the bundle, so it names no file or patient of the user's."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from polypflow.data.manifest import SPLITS, Sample
from polypflow.evaluation.outcome import METRIC_TITLES, title_of
from polypflow.reports.pages import write_page
from polypflow.reports.sections import written
from polypflow.store.bundles import CARD_FILE, Description
from polypflow.workspace import Workspace

_PUBLIC_SETS = {
    "kvasir.?seg": "Kvasir-SEG (Jha et al. 2020): research and education only",
    "polypgen": "PolypGen (Ali et al. 2023): see its license.txt",
    "neopolyp": "BKAI-IGH NeoPolyp (Ngoc Lan et al. 2021): challenge data with no stated licence",
    "clinicdb": "CVC-ClinicDB (Bernal et al. 2015): research and education only",
    "ldpolyp": "LDPolypVideo (Ma et al. 2021): no stated terms",
    "real.?colon": "REAL-Colon (Biffi et al. 2024): CC BY 4.0",
}
_WEIGHTS_TERMS = {
    "timm": "timm's ImageNet weights: see the backbone's page on Hugging Face",
    "yolo": "Ultralytics' COCO weights: AGPL-3.0",
    "dinov2": "DINOv2: Apache-2.0",
    "x3d|slow|r3d|r2plus": "Kinetics-400 weights: see their publisher",
}
_SEGMENTER_TERMS = {
    "facebook/": "SAM 2.1: Apache-2.0",
    "MedSAM2": "MedSAM2: research and education",
}


def write_card(
    folder: Path, description: Description, samples: Sequence[Sample], workspace: Workspace
) -> None:
    metrics = description.metrics
    shown = [*METRIC_TITLES, "recall_small", "corloc50_small", "sensitivity_smallest_third"]
    write_page(
        "card.md",
        folder / CARD_FILE,
        description=description,
        sources=_sources(samples, workspace),
        weights=list(_weights_terms(description.recipe)),
        figures={title_of(name): written(metrics[name]) for name in shown if name in metrics},
        centres=len({sample.centre for sample in samples if sample.split == "train"} - {None}),
        recipe=yaml.safe_dump(description.recipe, sort_keys=False, allow_unicode=True),
    )


def _sources(samples: Sequence[Sample], workspace: Workspace) -> dict[str, list[int]]:
    """Each one's samples in each split, and how many of them a model labelled."""
    counts: dict[str, Counter[str | None]] = defaultdict(Counter)
    for sample in samples:
        counts[sample.source].update([sample.split, *["model"] * sample.model_labelled])
    named: dict[str, Counter[str | None]] = defaultdict(Counter)
    for source, own in counts.items():
        known = _first_match(_PUBLIC_SETS, source)
        private = f"Own data {workspace.pseudonym(source)[:8]}"
        named[f"By its name, {known}" if known else private] += own
    return {name: [own[kind] for kind in (*SPLITS, "model")] for name, own in named.items()}


def _weights_terms(recipe: dict[str, Any]) -> Iterator[str]:
    model = recipe["model"]
    if model["weights"] == "pretrained":
        yield _first_match(_WEIGHTS_TERMS, model.get("family") or model["network"]) or "None"
    else:
        yield "None" if model["weights"] == "random" else "The trainer's own file"
    if segmenter := recipe.get("segmenter"):
        yield _first_match(_SEGMENTER_TERMS, segmenter["weights"]) or "The trainer's own segmenter"


def _first_match(by_pattern: dict[str, str], text: str) -> str | None:
    return next((one for key, one in by_pattern.items() if re.search(key, text, re.I)), None)
