"""`polypflow predict` and the server for localization: a video goes through a clip at a time."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as coco_mask

from polypflow.data.field_of_view import crop_view, picture_view
from polypflow.data.manifest import Box
from polypflow.data.media.images import Picture, holds_still, read_image, write_image
from polypflow.data.media.video import Frame
from polypflow.data.media.writing import video_writer
from polypflow.localization.predictor import MAP_ONLY, Located, Predictor
from polypflow.runtime.engines import map_predictions
from polypflow.runtime.inputs import Query, answer_each, video_with_view

ACCEPTS = ("output", "quick")
_OVERLAY_HEIGHT = 480


def answer(predictor: Predictor, query: Query) -> dict[str, Any]:
    """One result a still or video."""

    def localize(place: int) -> dict[str, Any]:
        file = query.files[place]
        suffix = ".jpg" if holds_still(file) else ".mp4"
        overlay = query.output and query.output / f"{place + 1}-{file.stem}{suffix}"
        frames, view = open_frames(file, predictor.decode_side)
        result = localize_frames(predictor, frames, view, quick=query.quick, overlay=overlay)
        return {"overlay": overlay} | result

    return answer_each(query.files, localize, lambda place: [localize(place)])


def describe(document: dict[str, Any]) -> Iterator[str]:
    for result in document["results"]:
        marked = [frame for frame in result["frames"] if frame["box"]]
        line = f"{result['file']}: probability {result['probability']:.2f}"
        if len(result["frames"]) > 1:
            line += f"; a polyp in {len(marked)} of {len(result['frames'])} frames"
        if best := max(marked, key=lambda frame: frame["confidence"], default=None):
            moment = f" at {best['time_s']:.2f} s" if len(result["frames"]) > 1 else ""
            line += f"; clearest{moment} in {[round(value) for value in best['box']]}"
        else:
            line += "; too faint for a mask"
        yield line + (f"; see {result['overlay']}" if result["overlay"] else "")


def localize_frames(
    predictor: Predictor, frames: Iterator[Frame], view: Box, *, quick: bool, overlay: Path | None
) -> dict[str, Any]:
    """A video's probability is that of its likeliest clip. `quick` does without the segmenter."""
    method = MAP_ONLY if quick else predictor.method
    result: dict[str, Any] = {"probability": 0, "frames": []}
    with ExitStack() as stack:
        add_frame = None
        if overlay and overlay.suffix == ".mp4":
            add_frame = stack.enter_context(video_writer(overlay))
        clips = iter(lambda: list(islice(frames, predictor.recipe.clips.length)), [])
        for clip, look in map_predictions(
            lambda clip: (clip, predictor.look_at([frame.picture for frame in clip], view)), clips
        ):
            located = look.locate(method, predictor.bundle.description.thresholds["mask"])
            result["probability"] = max(result["probability"], round(look.probability, 4))
            for frame, found, confidence in zip(clip, located, look.confidences, strict=True):
                result["frames"].append(_frame_answer(frame, found, confidence))
                if add_frame:
                    add_frame(_drawn(frame.picture, view, found), frame.time_s)
                elif overlay:
                    write_image(overlay, _drawn(frame.picture, view, found))
    return result


def open_frames(file: Path, min_side: int) -> tuple[Iterator[Frame], Box]:
    if not holds_still(file):
        return video_with_view(file, min_side)
    picture = read_image(file, min_side)
    return iter([Frame(0, 0, picture)]), picture_view(picture)


def _frame_answer(frame: Frame, found: Located | None, confidence: float) -> dict[str, Any]:
    answer = {
        "frame": frame.index,
        "time_s": round(frame.time_s, 3),
        "confidence": round(float(confidence), 4),
    }
    if not found:
        return answer | {"box": None, "mask": None}
    full = found.full_mask(frame.picture.width, frame.picture.height)
    encoded = coco_mask.encode(np.asfortranarray(full))
    mask = {"size": encoded["size"], "counts": encoded["counts"].decode()}
    return answer | {"box": found.box_xyxy.round(1).tolist(), "mask": mask}


def _drawn(picture: Picture, view: Box, found: Located | None) -> np.ndarray:
    """The field of view alone, in its own shape, with the mask's outline."""
    rgb = crop_view(picture, view, _OVERLAY_HEIGHT)
    if found:
        mask = cv2.resize(found.mask.view(np.uint8), rgb.shape[:2])
        outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(rgb, outlines, -1, (0, 255, 255), 2, cv2.LINE_AA)
    half_width = round(_OVERLAY_HEIGHT / 2 * (view[2] - view[0]) / (view[3] - view[1]))
    return cv2.resize(rgb, (2 * half_width, _OVERLAY_HEIGHT))
