"""`polypflow predict` for detection."""

from collections.abc import Iterator
from typing import Any

from polypflow.data.media.images import read_image
from polypflow.detection.predictor import Predictor
from polypflow.runtime.engines import map_predictions
from polypflow.runtime.inputs import Query, answer_each, video_with_view

ACCEPTS = ()


def answer(predictor: Predictor, query: Query) -> dict[str, Any]:
    """One result a still or frame."""

    def still(place: int) -> dict[str, Any]:
        return predictor.answer(read_image(query.files[place], predictor.image_size))

    def video(place: int) -> Iterator[dict[str, Any]]:
        frames, view = video_with_view(query.files[place], predictor.image_size)
        return map_predictions(
            lambda frame: (
                {"frame": frame.index, "time_s": round(frame.time_s, 3)}
                | predictor.answer(frame.picture, view)
            ),
            frames,
        )

    return answer_each(query.files, still, video)


def describe(document: dict[str, Any]) -> Iterator[str]:
    for result in document["results"]:
        moment = f" at {result['time_s']:.2f} s" if "time_s" in result else ""
        found = [
            f"polyp {one['score']:.2f} at {[round(value) for value in one['box']]}"
            for one in result["detections"]
        ]
        yield f"{result['file']}{moment}: {'; '.join(found) or 'no polyp found'}"
