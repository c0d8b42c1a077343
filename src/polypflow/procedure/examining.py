"""The work on one frame that needs no other, and so may run on any thread or replica."""

from typing import NamedTuple

from polypflow.data.manifest import Box
from polypflow.data.media.images import Picture
from polypflow.detection.decoding import Detections
from polypflow.detection.predictor import Predictor
from polypflow.procedure.policy import faintest_score
from polypflow.procedure.screening import Appearance
from polypflow.risk.captures import DECODE_SIDE


def working_side(width: int, height: int, detector: Predictor) -> int:
    """The short side to decode a video at. Halving is far quicker than any other scaling."""
    side = min(width, height)
    while side >= 2 * max(DECODE_SIDE, detector.image_size):
        side //= 2
    return side


class Examined(NamedTuple):
    found: Detections
    appearance: Appearance


def examine(
    detector: Predictor, picture: Picture, view: Box, threshold: float | None = None
) -> Examined:
    faintest = faintest_score(threshold or detector.threshold)
    return Examined(detector.detect(picture, faintest, view), Appearance.of(picture, view))
