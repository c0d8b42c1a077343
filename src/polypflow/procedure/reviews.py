"""People's verdicts on lesions, kept with their frames as a data set that training reads."""

from typing import cast

import numpy as np

from polypflow.data.field_of_view import to_view
from polypflow.data.manifest import Box
from polypflow.data.media.images import decode_image
from polypflow.data.readers.reviews import Decision, Review
from polypflow.procedure.jobs import Job, key_of
from polypflow.procedure.summary import Lesion
from polypflow.store.artifacts import Store
from polypflow.workspace import REVIEWS

_REVIEW_FILE = "review.json"


def record_review(store: Store, job: Job, lesion: Lesion, view: Box, decision: Decision) -> None:
    """The frames are copied, and so outlive the procedure. A later verdict replaces this one."""
    folder, boxes = _folder(job.id, lesion.lesion), {}
    for best in lesion.best_frames:
        content = store.read(key_of(job.id, "results", best.picture))
        picture = decode_image(content, best.picture, min_side=1)
        box = to_view(np.array(best.box), view, 1).clip(0, 1) * (
            [picture.width, picture.height] * 2
        )
        boxes[best.picture] = cast(Box, tuple(box.round(1).tolist()))
        store.write(f"{folder}/{best.picture}", content)
    model = job.models["detection"].name
    review = Review(
        decision=decision, procedure=job.id, patient=job.patient, model=model, boxes=boxes
    )
    store.write(f"{folder}/{_REVIEW_FILE}", review.model_dump_json(indent=1).encode())


def withdraw_review(store: Store, job_id: str, lesion: int) -> None:
    store.delete(_folder(job_id, lesion))


def decisions_on(store: Store, job_id: str) -> dict[int, Decision]:
    return {
        int(key.split("/")[-2]): Review.model_validate_json(store.read(key)).decision
        for key in store.list(f"{REVIEWS}/{job_id}")
        if key.endswith(_REVIEW_FILE)
    }


def _folder(job_id: str, lesion: int) -> str:
    return f"{REVIEWS}/{job_id}/{lesion}"
