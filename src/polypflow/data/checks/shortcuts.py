"""Can a classifier that sees no tissue, only borders and overlays, tell the classes apart?"""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from polypflow.data.checks.memo import Memo
from polypflow.data.checks.verdicts import WHOLE_SET
from polypflow.data.findings import Finding
from polypflow.data.manifest import Box, Sample
from polypflow.files import hash_values

ALARMING_AUC = 0.8
MAX_SAMPLES_A_CLASS = 300
MIN_SAMPLES_A_CLASS = 20
FOLDS = 3
_SIDE, _GRID = 48, 8


def describe_surround(rgb: np.ndarray, view_xyxy: Box, size_wh: tuple[int, int]) -> bytes:
    """The picture's shape, where its view lies, and coarse maps of black edges and overlays."""
    thumbnail = cv2.resize(rgb, (_SIDE, _SIDE), interpolation=cv2.INTER_NEAREST).astype(np.int16)
    red, green, blue = thumbnail.transpose(2, 0, 1)
    black = np.maximum(np.maximum(red, green), blue) < 24
    rim = _SIDE // _GRID
    black[rim:-rim, rim:-rim] = False  # further in, black is the lumen
    overlay = np.maximum(green, blue) > 1.5 * red + 30
    if overlay.mean() > 0.3:  # dye or narrow-band light
        overlay[:] = False
    maps = np.stack([black, overlay]).reshape(2, _GRID, rim, _GRID, rim).mean(axis=(2, 4))
    width, height = size_wh
    shape = [width / (width + height), *np.divide(view_xyxy, size_wh * 2)]
    return (np.concatenate([shape, maps.ravel()]) * 255).round().astype(np.uint8).tobytes()


def find_shortcuts(
    samples: Sequence[Sample], surrounds: Mapping[str, bytes], cache: Path
) -> list[Finding]:
    """`surrounds` holds each file's `describe_surround`."""
    by_presence = {
        name: [sample for sample in samples if sample.presence == presence]
        for name, presence in (("pictures with polyps", "polyp"), ("polyp-free ones", "none"))
    }
    contrasts = [by_presence]
    diagnosed = [sample for sample in samples if sample.diagnosis]
    for commonest, _ in Counter(sample.diagnosis for sample in diagnosed).most_common(1):
        contrasts.append(
            {
                f"'{commonest}'": [one for one in diagnosed if one.diagnosis == commonest],
                "other diagnoses": [one for one in diagnosed if one.diagnosis != commonest],
            }
        )

    findings = []
    for classes in contrasts:
        auc = _separation([_spread(side) for side in classes.values()], surrounds, cache)
        if auc is not None and auc >= ALARMING_AUC:
            message = (
                f"Borders and overlays alone tell {' from '.join(classes)} (ROC-AUC {auc:.2f} on "
                "held-out groups; 0.5 is chance), so test figures may flatter a model. "
                "Add data in which both come from the same equipment."
            )
            findings.append(Finding("shortcut", WHOLE_SET, message, "noted"))
    return findings


def _spread(samples: list[Sample]) -> list[Sample]:
    """A bounded sample that takes from each group in turn, so that no long sequence fills it."""
    taken: Counter[str | None] = Counter()
    ranked = []
    for sample in sorted(samples, key=lambda sample: sample.content_hash):
        taken[sample.group] += 1
        ranked.append((taken[sample.group], sample))
    return [sample for _, sample in sorted(ranked, key=lambda pair: pair[0])[:MAX_SAMPLES_A_CLASS]]


def _separation(
    sides: list[list[Sample]], surrounds: Mapping[str, bytes], cache: Path
) -> float | None:
    for side in sides:
        if len(side) < MIN_SAMPLES_A_CLASS or len({sample.group for sample in side}) < FOLDS:
            return None
    features = [surrounds[sample.file] for side in sides for sample in side]
    labels = [label for label, side in enumerate(sides) for _ in side]
    groups = [sample.group for side in sides for sample in side]
    key = hash_values(b"".join(features).hex(), labels, groups)
    return Memo(cache, "shortcuts", float).recall(key, lambda: _auc(features, labels, groups))


def _auc(features: list[bytes], labels: list[int], groups: list[str | None]) -> float:
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedGroupKFold

    table = np.array([np.frombuffer(row, np.uint8) for row in features])
    truth = np.array(labels)
    scores = []
    for fit, held in StratifiedGroupKFold(FOLDS).split(table, truth, groups):
        if len(set(truth[fit])) == len(set(truth[held])) == 2:
            forest = ExtraTreesClassifier(30, min_samples_leaf=3, random_state=0)
            chances = forest.fit(table[fit], truth[fit]).predict_proba(table[held])[:, 1]
            scores.append(roc_auc_score(truth[held], chances))
    return float(np.mean(scores)) if scores else 0.5
