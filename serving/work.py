"""What the routes have a model's deployment do. Each takes the predictor first.

Most return, beside their answer, the features by which drift is measured.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from polypflow.data.field_of_view import picture_view
from polypflow.data.manifest import Box
from polypflow.data.media.images import decode_image, holds_still
from polypflow.data.media.video import probe_video
from polypflow.data.quality import MIN_SIDE
from polypflow.errors import InputError, LimitError
from polypflow.evaluation.drift import SCORE, Features, picture_features
from polypflow.localization.answers import localize_frames, open_frames
from polypflow.procedure.examining import Examined, examine
from polypflow.reports.pages import data_address, jpeg_address
from polypflow.risk.assessment import Shot, assess
from polypflow.risk.captures import DECODE_SIDE
from polypflow.runtime.finder import finder_of

UPLOAD = "The upload"
MAX_CLIP_FRAMES = 900

Answer = tuple[dict[str, Any], Features]


def detect(predictor: Any, content: bytes) -> Answer:
    picture = decode_image(content, UPLOAD, predictor.image_size)
    view = picture_view(picture)
    answer = predictor.answer(picture, view)
    scores = [detection["score"] for detection in answer["detections"]]
    return answer, picture_features(picture, view) | {SCORE: scores}


def examine_frame(predictor: Any, content: bytes) -> tuple[Examined, Features]:
    picture = decode_image(content, "The frame", max(predictor.image_size, MIN_SIDE))
    view = picture_view(picture)
    examined = examine(predictor, picture, view)
    scores = examined.found.scores[examined.found.scores >= predictor.threshold]
    return examined, picture_features(picture, view) | {SCORE: scores.tolist()}


def find_lesions(predictor: Any, files: dict[int, bytes]) -> dict[int, list[Box]]:
    pictures = ((at, decode_image(file, f"Image {at}", DECODE_SIDE)) for at, file in files.items())
    return {at: finder_of(predictor)(one, picture_view(one)) for at, one in pictures}


def assess_risk(
    predictor: Any, shots: Sequence[dict[str, Any]], columns: dict[str, str], heat_maps: bool
) -> Answer:
    """A shot holds its file's `content`, and the other fields of a `Shot`."""
    features: Features = {}

    def decoded(place: int, content: bytes, **rest: Any) -> Shot:
        picture = decode_image(content, f"Image {place}", DECODE_SIDE)
        features.update(picture_features(picture, picture_view(picture)))
        return Shot({"image": place}, picture, **rest)

    pictures = (decoded(place, **shot) for place, shot in enumerate(shots))
    result = assess(predictor, pictures, None, columns, heat_maps=heat_maps)
    for capture in result["captures"] if heat_maps else ():
        capture["heat_map"] = jpeg_address(capture["heat_map"])
    return result, features | {SCORE: [capture["probability"] for capture in result["captures"]]}


def localize(predictor: Any, content: bytes, quick: bool, with_overlay: bool) -> Answer:
    with tempfile.TemporaryDirectory() as folder:
        (upload := Path(folder, "upload")).write_bytes(content)
        try:
            is_still = holds_still(upload)
            name, media_type = ("a.jpg", "image/jpeg") if is_still else ("a.mp4", "video/mp4")
            if not is_still:
                info = probe_video(upload)
                _check_length(info.duration_s * info.frames_per_s)
            frames, view = open_frames(upload, predictor.decode_side)
            features: Features = {}

            def watched() -> Any:
                for frame in frames:
                    _check_length(frame.index)  # Its header may have said less.
                    features.update(features or picture_features(frame.picture, view))
                    yield frame

            overlay = Path(folder, name) if with_overlay else None
            answer = localize_frames(predictor, watched(), view, quick=quick, overlay=overlay)
        except InputError as error:
            raise type(error)(str(error).replace(str(upload), UPLOAD)) from error
        if overlay:
            answer["overlay"] = data_address(overlay.read_bytes(), media_type)
    return answer, features


def _check_length(frames: float) -> None:
    if frames > MAX_CLIP_FRAMES:
        raise LimitError(f"The video has over {MAX_CLIP_FRAMES} frames. Use /v1/procedures.")
