"""Write model-labelled frames as one folder that is both a YOLO and a COCO data set."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

from polypflow.data.field_of_view import cut_view
from polypflow.data.manifest import Lesion, Sample
from polypflow.data.media.images import Picture, write_image
from polypflow.data.tables import write_table
from polypflow.workspace import Workspace

REVIEW_FILE = "review.csv"
_REVIEW_COLUMNS = ("file", "certainty", "boxes_found", "patient", "sequence", "origin", "time_s")


@dataclass(frozen=True)
class LabelledFrame:
    sample: Sample
    picture: Picture
    lesions: tuple[Lesion, ...]
    """In shares of the field of view, which is all that is written of the picture."""
    certainty: float


def write_label_set(
    frames: Iterable[LabelledFrame], folder: Path, model: str, workspace: Workspace
) -> dict[str, int]:
    """Frames keep their split, which is train or val. Returns how many images and boxes."""
    documents: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    review = []
    for number, frame in enumerate(frames, start=1):
        sample, rgb = frame.sample, cut_view(frame.picture, frame.sample.view_xyxy)
        name = workspace.pseudonym(f"{sample.file}@{sample.frame}@{sample.time_s}")
        image = f"images/{sample.split}/{name}.jpg"
        write_image(folder / image, rgb)
        _write_yolo(frame.lesions, folder / f"labels/{sample.split}/{name}.txt")
        _add_to_coco(documents[str(sample.split)], number, f"{name}.jpg", rgb, frame.lesions)
        row = (len(frame.lesions), sample.patient or "", sample.group, sample.name, sample.time_s)
        review.append((image, round(frame.certainty, 4), *row))

    marker = {"model_labelled": True, "description": f"Model-labelled by polypflow {model}"}
    (folder / "annotations").mkdir(parents=True)
    for split, document in documents.items():
        coco = {"info": marker, "categories": [{"id": 1, "name": "polyp"}], "annotations": []}
        (folder / f"annotations/instances_{split}.json").write_text(json.dumps(coco | document))
    layout = {split: f"images/{split}" for split in documents} | {"names": {0: "polyp"}}
    (folder / "data.yaml").write_text(yaml.safe_dump(layout | marker))
    write_table(folder / REVIEW_FILE, _REVIEW_COLUMNS, sorted(review, key=lambda row: row[1]))
    return {"images": len(review), "boxes": sum(row[2] for row in review)}


def _write_yolo(lesions: tuple[Lesion, ...], path: Path) -> None:
    corners = np.reshape([lesion.box_xyxy for lesion in lesions], (-1, 2, 2))
    rows = np.hstack([np.zeros((len(corners), 1)), corners.mean(axis=1), np.ptp(corners, axis=1)])
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, fmt="%.6g")


def _add_to_coco(
    document: dict[str, list[Any]],
    number: int,
    name: str,
    rgb: np.ndarray,
    lesions: tuple[Lesion, ...],
) -> None:
    height, width = rgb.shape[:2]
    document["images"].append({"id": number, "file_name": name, "width": width, "height": height})
    for lesion in lesions:
        outline = (np.reshape(lesion.outline_xy, (-1, 2)) * (width, height)).round(2)
        document["annotations"].append(
            {
                "id": len(document["annotations"]) + 1,
                "image_id": number,
                "category_id": 1,
                "bbox": [*outline.min(axis=0).tolist(), *np.ptp(outline, axis=0).round(2).tolist()],
                "segmentation": [outline.ravel().tolist()],
                "area": cv2.contourArea(outline.astype(np.float32)),
                "iscrowd": 0,
            }
        )
