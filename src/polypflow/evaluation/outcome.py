"""What evaluating a model gives, whatever its task."""

from collections.abc import Sequence

from pydantic import BaseModel

from polypflow.data.manifest import Sample
from polypflow.store.bundles import Estimate

METRIC_TITLES = {
    "map50": "mAP50",
    "map50_95": "mAP50:95",
    "corloc30": "CorLoc 0.3",
    "corloc50": "CorLoc 0.5",
    "corloc70": "CorLoc 0.7",
    "dice": "Dice",
    "peak_on_polyp": "Peak on the polyp",
    "roc_auc": "ROC-AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "frame_false_positive_rate": "Alerts on polyp-free frames",
    "recall_by_video": "Recall by video",
    "specificity_by_video": "Specificity by video",
    "lesion_sensitivity": "Lesions alerted on",
    "first_detection_s": "Seconds to the first alert",
    "false_alerts_per_minute": "False alerts a minute",
    "frame_sensitivity": "Frame sensitivity",
    "frame_specificity": "Frame specificity",
    "calibration_error": "Calibration error",
    "uncertain_share": "Uncertain answers",
}
"""The headline figures."""


class Outcome(BaseModel):
    metrics: dict[str, Estimate]
    counts: dict[str, int]
    notes: list[str]
    curves: dict[str, list[dict[str, float]]] = {}

    def headlines(self) -> dict[str, Estimate]:
        return {title: self.metrics[k] for k, title in METRIC_TITLES.items() if k in self.metrics}


def title_of(metric: str) -> str:
    return METRIC_TITLES.get(metric) or metric.replace("_", " ").capitalize()


def independence_notes(samples: Sequence[Sample]) -> list[str]:
    """What a reader must know where patients, the true unit of a split, are not all known."""
    unnamed = [sample for sample in samples if not sample.patient]
    if not unnamed:
        return []
    unit = "sequence" if all(sample.sequence for sample in unnamed) else "image"
    return [
        f"Split by {unit}: without patient ids, one patient may be in both training and test data."
    ]
