"""Training beside Ultralytics on Kvasir-SEG, at 320 px.

python benchmarks/training.py FOLDER [--parts speed peer default]

`speed` gives both the same YOLOv8n and like augmentation, with a validation after every epoch.
`peer` is Ultralytics as it comes, for the epochs that it gets through in 30 minutes, and `default`
is our recipe in a tenth of that time. The YOLOv8n starts from random weights. All are scored by
polypflow's COCO mAP on the fixed test set.
"""

import argparse
import json
import shutil
import time
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from common import DATA, KVASIR, YOLOV8N, prepare_peer, print_metrics, train_champion, use_all_cores

from polypflow.data.manifest import Sample
from polypflow.data.request import DataRequest
from polypflow.data.snapshot import take_snapshot
from polypflow.evaluation.boxes import true_boxes
from polypflow.evaluation.matching import Matches, Scored
from polypflow.runtime.engines import has_cuda
from polypflow.store.bundles import HISTORY_FILE
from polypflow.workspace import Workspace

SIZE = 320
LIKE_AUGMENTATION = {"mosaic": 0, "flipud": 0.5, "fliplr": 0.5, "scale": 0.3, "translate": 0.1}

Timed = tuple[float, float, dict[str, Any]]
"""Seconds an epoch; seconds in all, with start-up; the test figures."""


@cache
def samples_of(folder: Path, split: str) -> list[Sample]:
    workspace, tables = Workspace.at(folder / "samples"), (str(DATA / "splits/kvasir-seg.csv"),)
    snapshot = take_snapshot(
        DataRequest(data=(str(DATA / "Kvasir-SEG"),), splits=tables), workspace
    )
    return [sample for sample in snapshot.as_if_split(workspace)[1] if sample.split == split]


def train_ours(folder: Path, epochs: int, precision: str = "auto") -> Timed:
    options = [*KVASIR, "--recipe", YOLOV8N, f"--set=training.epochs={epochs}"]
    options.append(f"--set=training.precision={precision}")
    options.append("--set=export.int8=false")  # The peer's figures are of its float network.
    run = train_champion("detection", *options, workspace=folder / "yolov8n", watch_memory=False)
    summary = run.document
    history = json.loads(Path(summary["bundle"], HISTORY_FILE).read_bytes())
    # An entry's time is taken before its validation, so from first to last is whole epochs.
    per_epoch = (history[-1]["seconds"] - history[0]["seconds"]) / (epochs - 1)
    figures = {name: summary["metrics"][name]["value"] for name in ("map50", "map50_95")}
    return per_epoch, summary["seconds"]["train"], figures


def train_peer(folder: Path, epochs: int, **settings: float) -> Timed:
    """Its figures are those of the epoch that validated best."""
    import ultralytics

    ultralytics.settings.update(mlflow=False)
    for split in ("train", "val"):
        for sample in samples_of(folder, split):
            _write_yolo_sample(sample, folder / "data" / split)
    layout = {"path": str(folder / "data"), "train": "train", "val": "val", "names": ["polyp"]}
    (folder / "data.yaml").write_text(yaml.safe_dump(layout))

    model, ends = ultralytics.YOLO("yolov8n.yaml"), []
    model.add_callback("on_train_epoch_start", use_all_cores)
    model.add_callback("on_fit_epoch_end", lambda _: ends.append(time.perf_counter()))
    started = time.perf_counter()
    place = {"data": folder / "data.yaml", "project": folder, "name": "peer", "exist_ok": True}
    amp = "bf16" if has_cuda() else False  # As ours. For float16, it would download a model.
    model.train(epochs=epochs, imgsz=SIZE, batch=16, amp=amp, plots=False, **place, **settings)
    scored = []
    for sample in samples_of(folder, "test"):
        found = model.predict(sample.file, imgsz=SIZE, conf=0.001, max_det=100)[0].boxes
        found = found.cpu().numpy()
        area = sample.width * sample.height
        scored.append(Scored(true_boxes(sample), found.xyxy, found.conf, area))
    per_epoch = (ends[epochs - 1] - ends[0]) / (epochs - 1)
    return per_epoch, ends[epochs - 1] - started, Matches.of(scored).average_precision()


def _write_yolo_sample(sample: Sample, folder: Path) -> None:
    """A copy, since Ultralytics may rewrite the images that it reads."""
    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    image = Path(shutil.copyfile(sample.file, folder / "images" / Path(sample.file).name))
    corners = true_boxes(sample).reshape(-1, 2, 2) / (sample.width, sample.height)
    rows = np.hstack([np.zeros((len(corners), 1)), corners.mean(axis=1), np.ptp(corners, axis=1)])
    np.savetxt(folder / "labels" / f"{image.stem}.txt", rows, fmt="%g")


def speed(options: argparse.Namespace) -> None:
    folder, epochs = options.folder, options.epochs
    ours, theirs = train_ours(folder, epochs), train_peer(folder, epochs, **LIKE_AUGMENTATION)
    images = len(samples_of(folder, "train"))
    for name, (per_epoch, whole, figures) in {"polypflow": ours, "Ultralytics": theirs}.items():
        print(f"{name}: {images / per_epoch:.1f} images/s, {theirs[0] / per_epoch:.2f}x")
        print(f"  with start-up {whole:.0f} s, {theirs[1] / whole:.2f}x; test {figures}")
    print(f"polypflow in float32: {theirs[0] / train_ours(folder, 2, 'float32')[0]:.2f}x")
    print(f"In 30 minutes Ultralytics gets through {1800 / theirs[0]:.0f} epochs.")


def peer(options: argparse.Namespace) -> None:
    figures = train_peer(options.folder, options.peer_epochs)[2]
    print(f"Ultralytics after {options.peer_epochs} epochs: {figures}")


def default(options: argparse.Namespace) -> None:
    run = train_champion("detection", *KVASIR, "--minutes", 3, workspace=options.folder / "default")
    print_metrics(f"default after 3 minutes, and {run.seconds:.0f} s in all", run.document)


def main() -> None:
    parts = {"speed": speed, "peer": peer, "default": default}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--peer-epochs", type=int, default=80, help="as `speed` tells")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    prepare_peer(options.folder)
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
