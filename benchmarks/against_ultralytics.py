"""Training and prediction beside stock Ultralytics, with the same YOLOv8n at 320 px.

python benchmarks/against_ultralytics.py FOLDER [--epochs 8] [--parts training prediction]

Both trainers start from random weights and validate after every epoch. Both are scored by
polypflow's COCO mAP on Kvasir-SEG's fixed test set.
"""

import argparse
import json
import shutil
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from common import KVASIR, prepare_peer, train_champion, use_all_cores

from polypflow.data.field_of_view import crop_view, from_view, picture_view
from polypflow.data.manifest import Sample, read_manifest
from polypflow.data.media.images import read_image
from polypflow.detection.answers import answer
from polypflow.detection.metrics import Results
from polypflow.detection.predictor import Predictor
from polypflow.evaluation.boxes import true_boxes
from polypflow.evaluation.matching import Matches, Scored
from polypflow.runtime.inputs import Query
from polypflow.store.bundles import HISTORY_FILE, WEIGHTS_FILE, Bundle
from polypflow.store.registry import Registry
from polypflow.workspace import Workspace

SIZE = 320
LIKE_AUGMENTATION = {"mosaic": 0, "flipud": 0.5, "fliplr": 0.5, "scale": 0.3, "translate": 0.1}
ROUNDS = 5


def samples_of(folder: Path, split: str) -> list[Sample]:
    manifest = next(folder.glob("ours/steps/negatives-*/manifest.parquet"))
    return [sample for sample in read_manifest(manifest) if sample.split == split]


def train_ours(folder: Path, epochs: int, precision: str) -> tuple[float, float, dict[str, Any]]:
    """Seconds an epoch; seconds of the whole training step, with Ray's start; the test figures."""
    recipe = ["--recipe", Path(__file__).with_name("yolov8n.yaml")]
    settings = [f"--set=training.epochs={epochs}", f"--set=training.precision={precision}"]
    summary = train_champion(
        "detection", *KVASIR, *recipe, *settings, workspace=folder / "ours", watch_memory=False
    ).document
    history = json.loads(Path(summary["bundle"], HISTORY_FILE).read_bytes())
    # An entry's time is taken before its validation, so from first to last is whole epochs.
    per_epoch = (history[-1]["seconds"] - history[0]["seconds"]) / (epochs - 1)
    figures = {name: summary["metrics"][name]["value"] for name in ("map50", "map50_95")}
    return per_epoch, summary["seconds"]["train"], figures


def train_peer(folder: Path, epochs: int) -> tuple[float, float, dict[str, Any]]:
    from ultralytics import YOLO

    for split in ("train", "val"):
        for sample in samples_of(folder, split):
            _write_yolo_sample(sample, folder / "data" / split)
    layout = {"path": str(folder / "data"), "train": "train", "val": "val", "names": ["polyp"]}
    (folder / "data.yaml").write_text(yaml.safe_dump(layout))

    model, ends = YOLO("yolov8n.yaml"), []
    model.add_callback("on_train_epoch_start", use_all_cores)
    model.add_callback("on_fit_epoch_end", lambda _: ends.append(time.perf_counter()))
    started = time.perf_counter()
    model.train(
        data=folder / "data.yaml",
        epochs=epochs,
        imgsz=SIZE,
        batch=16,
        device="cpu",
        plots=False,
        **{"project": folder, "name": "peer", "exist_ok": True, **LIKE_AUGMENTATION},
    )
    figures = peer_accuracy(model, samples_of(folder, "test"), cropped=False)
    return (ends[epochs - 1] - ends[0]) / (epochs - 1), ends[epochs - 1] - started, figures


def _write_yolo_sample(sample: Sample, folder: Path) -> None:
    """A copy, since Ultralytics may rewrite the images that it reads."""
    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    image = Path(shutil.copyfile(sample.file, folder / "images" / Path(sample.file).name))
    corners = true_boxes(sample).reshape(-1, 2, 2) / (sample.width, sample.height)
    rows = np.hstack([np.zeros((len(corners), 1)), corners.mean(axis=1), np.ptp(corners, axis=1)])
    np.savetxt(folder / "labels" / f"{image.stem}.txt", rows, fmt="%g")


def peer_accuracy(model: Any, samples: Sequence[Sample], *, cropped: bool) -> dict[str, float]:
    scored = []
    for sample in samples:
        picture = read_image(Path(sample.file), SIZE)
        view = picture_view(picture)
        source = crop_view(picture, view, SIZE)[..., ::-1].copy() if cropped else sample.file
        found = model.predict(source, imgsz=SIZE, conf=0.001, max_det=100, verbose=False)[0].boxes
        boxes = from_view(found.xyxy.numpy(), view, SIZE) if cropped else found.xyxy.numpy()
        scored.append(
            Scored(true_boxes(sample), boxes, found.conf.numpy(), sample.width * sample.height)
        )
    return Matches.of(scored).average_precision()


def compare_training(folder: Path, epochs: int) -> None:
    runs = {
        "polypflow, bfloat16": (epochs, train_ours(folder, epochs, "bfloat16")),
        "polypflow, float32": (3, train_ours(folder, 3, "float32")),
        "Ultralytics": (epochs, train_peer(folder, epochs)),
    }
    images = len(samples_of(folder, "train"))
    peer_epoch, peer_whole, _ = runs["Ultralytics"][1]
    for name, (count, (per_epoch, whole, figures)) in runs.items():
        print(f"{name}: {images / per_epoch:.1f} images/s, {peer_epoch / per_epoch:.2f}x")
        if count == epochs:
            print(f"  with start-up {whole:.0f} s, {peer_whole / whole:.2f}x; test {figures}")


def peer_with_weights_of(bundle: Bundle) -> Any:
    from safetensors.torch import load_file
    from ultralytics import YOLO
    from ultralytics.nn.tasks import DetectionModel

    peer = YOLO("yolov8n.yaml")
    peer.model = DetectionModel("yolov8n.yaml", nc=1, verbose=False)
    weights = load_file(bundle.folder / WEIGHTS_FILE)
    peer.model.load_state_dict({k.removeprefix("network."): v for k, v in weights.items()})
    peer.add_callback("on_predict_start", use_all_cores)
    return peer


def compare_prediction(folder: Path) -> None:
    bundle, test = (
        Registry(Workspace.at(folder / "ours")).open("detection:1"),
        samples_of(folder, "test"),
    )
    files = [Path(sample.file) for sample in test + samples_of(folder, "val")]
    (listing := folder / "files.txt").write_text("\n".join(map(str, files)))
    one, many, peer = Predictor(bundle), Predictor(bundle, many=True), peer_with_weights_of(bundle)
    options = {"imgsz": SIZE, "conf": bundle.description.thresholds["confidence"], "verbose": False}
    jobs: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
        "a file a call": (
            lambda: [one.answer(read_image(file, SIZE)) for file in files],
            lambda: [peer.predict(file, **options) for file in files],
        ),
        "a folder": (
            lambda: answer(many, Query(files, Workspace.at(folder))),
            lambda: [len(result) for result in peer.predict(listing, stream=True, **options)],
        ),
    }
    for name, sides in jobs.items():
        rounds = [[_seconds(side) for side in sides] for _ in range(ROUNDS)]
        ours, theirs = (
            1000 * statistics.median(side) / len(files) for side in zip(*rounds, strict=True)
        )
        print(f"{name}: {ours:.1f} ms an image against {theirs:.1f} ms, {theirs / ours:.2f}x")
    print("polypflow", Results.of(many, test, folder, "").matches.average_precision())
    print("YOLO.predict on the files", peer_accuracy(peer, test, cropped=False))
    print("YOLO.predict on our crops", peer_accuracy(peer, test, cropped=True))


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--parts", nargs="+", default=["training", "prediction"])
    options = parser.parse_args()
    prepare_peer(options.folder)
    if "training" in options.parts:
        compare_training(options.folder, options.epochs)
    if "prediction" in options.parts:
        compare_prediction(options.folder)


if __name__ == "__main__":
    main()
