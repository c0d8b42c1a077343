"""How the middle of a field of view looks, where there is neither border nor inset."""

import cv2
import numpy as np

from polypflow.data.field_of_view import crop_view
from polypflow.data.manifest import Box
from polypflow.data.media.images import Picture

MIN_SIDE = 320
"""A picture that is decoded smaller than this looks blurred for that reason alone."""

_SIDE = 224


def middle_of(picture: Picture, view: Box) -> np.ndarray:
    """RGB, at one scale whatever the picture's size."""
    middle = slice(_SIDE // 5, -_SIDE // 5)
    return crop_view(picture, view, _SIDE)[middle, middle]


def sharpness_of(middle: np.ndarray) -> float:
    """Fine detail as a share of brightness."""
    grey = cv2.cvtColor(middle, cv2.COLOR_RGB2GRAY)
    return cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_32F))[1].item() / (cv2.mean(grey)[0] + 1)
