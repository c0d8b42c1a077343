"""Tiny labelled data sets on disk, and bare samples, for the tests of validation and splits."""

import json

import cv2
import numpy as np
from PIL import Image

from polypflow.data.manifest import Sample
from polypflow.data.request import DataRequest
from polypflow.data.snapshot import take_snapshot

WIDTH, HEIGHT = 200, 160
BOX = (40, 30, 120, 100)


def tissue(seed):
    coarse = np.random.default_rng(seed).integers((120, 40, 20), (250, 140, 90), (14, 14, 3))
    return cv2.resize(coarse.astype(np.uint8), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def mask_of(*boxes, size_wh=(WIDTH, HEIGHT)):
    mask = np.zeros(size_wh[::-1], np.uint8)
    for x1, y1, x2, y2 in boxes:
        mask[y1:y2, x1:x2] = 255
    return mask


def write_boxes(root, boxes_by_name, size_wh=(WIDTH, HEIGHT)):
    """Kvasir-SEG's JSON, and an image for each name that has none yet."""
    document = {}
    for seed, (name, boxes) in enumerate(boxes_by_name.items()):
        if not (image := root / "images" / f"{name}.jpg").exists():
            save(image, tissue(seed))
        corners = [dict(zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)) for box in boxes]
        bbox = [{"label": "polyp", **one} for one in corners]
        document[name] = {"width": size_wh[0], "height": size_wh[1], "bbox": bbox}
    (root / "boxes.json").write_text(json.dumps(document))
    return root


def snapshot_of(workspace, *data, negatives=(), splits=(), suites=(), **settings):
    places = {"data": data, "negatives": negatives, "splits": splits, "suites": suites}
    request = DataRequest(
        **{key: tuple(map(str, value)) for key, value in places.items()}, **settings
    )
    return take_snapshot(request, workspace)


def outcomes(findings):
    """(file name, code, action) of the findings that are about one file."""
    return {(one.file.rpartition("/")[2], one.code, one.action) for one in findings if one.file}


def sample(name, **fields):
    defaults = {
        "source": "/data",
        "name": f"{name}.jpg",
        "file": f"/data/{name}.jpg",
        "content_hash": f"hash of {name}",
        "fingerprint": b"detail",
        "width": WIDTH,
        "height": HEIGHT,
        "view_xyxy": (0, 0, WIDTH, HEIGHT),
        "presence": "polyp",
    }
    return Sample(**defaults | fields)
