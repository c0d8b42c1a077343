"""Risk on BKAI: cross-validation, a detector's boxes, unfamiliar pictures, and speed.

python benchmarks/risk.py FOLDER [--parts default served paper] [--detector BUNDLE]

`served` needs the model that `default` leaves in FOLDER.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from common import DATA, train_champion
from safetensors.torch import load_file
from sklearn.datasets import load_sample_images

from polypflow.compute.resources import cpu_count
from polypflow.data.manifest import read_manifest
from polypflow.data.media.images import Picture, read_image
from polypflow.evaluation.boxes import box_iou
from polypflow.evaluation.classification import roc_auc
from polypflow.risk.captures import Capture, captures_of
from polypflow.risk.predictor import Predictor, measures_of
from polypflow.runtime.finder import finder_of, open_predictor
from polypflow.store.bundles import WEIGHTS_FILE
from polypflow.workspace import Workspace

BKAI = ["--data", DATA / "bkai-igh-neopolyp", "--set=cross_validation.folds=5"]
SHOWN = ("roc_auc", "sensitivity", "specificity", "calibration_error", "uncertain_share")


def cross_validate(workspace: Path, *options: str) -> None:
    summary = train_champion("risk", *BKAI, *options, workspace=workspace).document
    for arm, outcome in summary["cross_validation"]["arms"].items():
        print(f"{arm}: {outcome['metrics']['seconds']['value']:.0f} s")
        for suffix in ("", "_smallest_third", "_through_loose_boxes"):
            figures = [outcome["metrics"].get(name + suffix) for name in SHOWN]
            if all(figures):
                print(
                    f"  {suffix:<22}",
                    *("{value:.3f} ({low:.3f}-{high:.3f})".format(**one) for one in figures),
                )


def served(options: argparse.Namespace) -> None:
    workspace = Workspace.at(options.folder / "default")
    samples = read_manifest(next(workspace.steps.glob("negatives-*/manifest.parquet")))
    captures = captures_of([sample for sample in samples if sample.split != "train"])
    predictor = open_predictor("risk", "risk", workspace)
    compare_speed(predictor, captures, workspace)
    spoilt_pictures(predictor, captures[:100])
    if options.detector:
        through_a_detector(predictor, captures, options.detector, workspace)


def auc_of(predictor: Predictor, captures: list[Capture], workspace: Workspace) -> float:
    labels = np.array([capture.is_premalignant for capture in captures])
    return roc_auc(labels, predictor.measure(captures, workspace.cache, "").logits)


def compare_speed(predictor: Predictor, captures: list[Capture], workspace: Workspace) -> None:
    """From files to logits. PyTorch gets the same crops, in float32, on all cores."""
    model = predictor.build_model().eval()
    model.load_state_dict(load_file(predictor.bundle.folder / WEIGHTS_FILE))
    torch.set_num_threads(cpu_count())
    labels = np.array([capture.is_premalignant for capture in captures])

    @torch.inference_mode()
    def eager(batch_size: int) -> float:
        logits = []
        for start in range(0, len(captures), batch_size):
            inputs = [
                predictor._inputs(
                    read_image(Path(c.sample.file)), c.sample.view_xyxy, c.lesion.box_xyxy, {}
                )
                for c in captures[start : start + batch_size]
            ]
            logits.append(
                model(*(torch.from_numpy(np.stack(one)) for one in zip(*inputs, strict=True)))[:, 0]
            )
        return roc_auc(labels, torch.cat(logits).numpy())

    sides = {
        "polypflow": lambda: auc_of(predictor, captures, workspace),
        "PyTorch, one": lambda: eager(1),
        "PyTorch, 16": lambda: eager(16),
    }
    for name, side in sides.items():
        started = time.perf_counter()
        auc = side()
        milliseconds = 1000 * (time.perf_counter() - started) / len(captures)
        print(f"{name}: {milliseconds:.1f} ms, ROC-AUC {auc:.4f}")


def spoilt_pictures(predictor: Predictor, captures: list[Capture]) -> None:
    photographs = load_sample_images().images
    changes: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
        "as it is": lambda rgb, _: rgb,
        "a quarter as bright": lambda rgb, _: rgb // 4,
        "blurred by 4 px": lambda rgb, _: cv2.GaussianBlur(rgb, (0, 0), 4),
        "a photograph": lambda rgb, number: cv2.resize(photographs[number % 2], rgb.shape[1::-1]),
    }
    for name, change in changes.items():
        readings = [
            predictor.read(
                Picture.whole(change(read_image(Path(c.sample.file)).rgb, number)),
                c.sample.view_xyxy,
                c.lesion.box_xyxy,
                {},
            )
            for number, c in enumerate(captures)
        ]
        doubts = [
            call.doubt not in (None, "a close call")
            for call in predictor.judge.calls(measures_of(readings))
        ]
        print(f"{name}: {np.mean(doubts):.0%} unfamiliar")


def through_a_detector(
    predictor: Predictor, captures: list[Capture], model: str, workspace: Workspace
) -> None:
    find, pairs = finder_of(open_predictor("detection", model, workspace)), []
    for capture in captures:
        boxes = find(read_image(Path(capture.sample.file)), capture.sample.view_xyxy)
        overlaps = box_iou(np.reshape(boxes, (-1, 4)), np.array([capture.lesion.box_xyxy]))
        if overlaps.max(initial=0) > 0.3:
            pairs.append(
                (
                    capture,
                    replace(
                        capture, lesion=replace(capture.lesion, box_xyxy=boxes[overlaps.argmax()])
                    ),
                )
            )
    true, found = (auc_of(predictor, list(side), workspace) for side in zip(*pairs, strict=True))
    print(f"{len(pairs)} of {len(captures)} found: ROC-AUC {true:.3f} true, {found:.3f} detected")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--parts", nargs="+", default=["default", "served", "paper"])
    parser.add_argument("--detector")
    parser.add_argument("--size", type=int, default=64, help="of the paper's networks' input")
    parser.add_argument("--epochs", type=int, default=3)
    options = parser.parse_args()
    print(*SHOWN)
    if "default" in options.parts:
        cross_validate(options.folder / "default")
    if "served" in options.parts:
        served(options)
    if "paper" in options.parts:
        budget = [
            f"image_size={options.size}",
            f"training.epochs={options.epochs}",
            "model.autoencoder.epochs=10",
        ]
        cross_validate(
            options.folder / "paper", "--recipe=paper", *(f"--set={one}" for one in budget)
        )


if __name__ == "__main__":
    main()
