"""The report's pictures: each kind's most telling frames, one a patient or video."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from polypflow.data.manifest import Sample
from polypflow.data.media.images import Picture
from polypflow.evaluation.boxes import true_boxes
from polypflow.localization.maps import relative_heights
from polypflow.localization.metrics import Mark
from polypflow.reports.gallery import GREEN, PER_GALLERY, RED, annotated

_RESPONDS = "What it responds to where there is a polyp. Is it the polyp, or a tool or dye?"


class _Entry(NamedTuple):
    rank: float
    card: dict[str, str]


class Gallery:
    """Frames pass once, so each is drawn as it gets in, and none is held."""

    def __init__(self) -> None:
        self._entries: dict[str, dict[str | None, _Entry]] = defaultdict(dict)

    def consider(
        self, frame: Sample, mark: Mark, picture: Picture, confidence: float, heat: np.ndarray
    ) -> None:
        for title, rank in _ranks(frame, mark, confidence).items():
            if self._make_room(title, frame.group, rank):
                found = np.reshape([] if mark.box_xyxy is None else mark.box_xyxy, (-1, 4))
                boxes = {GREEN: true_boxes(frame), RED: found}
                moment = "" if frame.time_s is None else f" at {frame.time_s:.1f} s"
                card = {
                    "picture": annotated(picture, frame.view_xyxy, boxes, relative_heights(heat)),
                    "name": frame.name + moment,
                    "caption": f"confidence {confidence:.2f}",
                }
                self._entries[title][frame.group] = _Entry(rank, card)

    def cards(self) -> dict[str, list[dict[str, str]]]:
        return {
            title: [entry.card for entry in sorted(entries.values(), key=lambda one: -one.rank)]
            for title, entries in sorted(self._entries.items(), reverse=True)
        }

    def _make_room(self, title: str, group: str | None, rank: float) -> bool:
        entries = self._entries[title]
        if group not in entries and len(entries) < PER_GALLERY:
            return True
        rival = group if group in entries else min(entries, key=lambda key: entries[key].rank)
        if entries[rival].rank >= rank:
            return False
        del entries[rival]
        return True


def _ranks(frame: Sample, mark: Mark, confidence: float) -> dict[str, float]:
    ranks = {}
    if frame.presence == "polyp":
        ranks[_RESPONDS] = confidence
    elif mark.box_xyxy is not None:
        ranks["Masks on polyp-free frames"] = confidence
    if mark.iou <= 0.5:
        ranks["Polyps that it misplaces or misses"] = 1 - mark.iou
    return ranks
