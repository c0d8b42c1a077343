"""The main job on Kvasir-SEG: accuracy, time and memory, other centres, and pasted overlays.

python benchmarks/detection.py WORKSPACE [--minutes 10] [--all-sets] [--recipe gpu]
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from common import DATA, KVASIR, NEGATIVE_FRAMES, NEGATIVES, print_metrics, run_polypflow

from polypflow.data.manifest import read_manifest
from polypflow.data.media.images import Picture, read_image
from polypflow.detection.predictor import Predictor
from polypflow.evaluation.boxes import box_overlap, true_boxes
from polypflow.evaluation.matching import Matches, Scored
from polypflow.store.bundles import open_bundle

# PolypGen's folder holds the polyp-free sequences. Little is held out, since the tests are others.
MORE_SETS = [
    *("--data", DATA / "PolypGen", "--data", DATA / "bkai-igh-neopolyp", *NEGATIVES[2:]),
    *("--set=splits.val_fraction=0.1", "--set=splits.test_fraction=0.02"),
]
# Real overlays, cut from polyp-free frames: the colours that find them, and their usual width.
OVERLAYS = {
    "banner": (((0, 0, 120), (50, 50, 255)), 0.6),
    "inset": (((0, 150, 110), (80, 220, 190)), 0.33),
}


def real_overlay(colours: tuple[tuple[int, ...], tuple[int, ...]]) -> np.ndarray:
    for frame in sorted(NEGATIVE_FRAMES.glob("*/*.jpg")):
        rgb = read_image(frame).rgb
        _, _, parts, _ = cv2.connectedComponentsWithStats(cv2.inRange(rgb, *colours))
        for x, y, width, height, area in parts[1:]:
            if area > 0.015 * rgb[..., 0].size:
                return rgb[y : y + height, x : x + width]
    raise SystemExit("No frame has that overlay.")


def pasted(
    rgb: np.ndarray, overlay: np.ndarray, share: float, polyps: np.ndarray, seed: int
) -> np.ndarray:
    """At a random place away from the polyps. Where there is none, it shrinks until there is."""
    random, extent = np.random.default_rng(seed), np.array(rgb.shape[1::-1])
    for shrink in np.geomspace(1, 0.2, 400):
        size = np.array(overlay.shape[1::-1]) * share * shrink * extent[0] / overlay.shape[1]
        corner = random.random(2) * (extent - size)
        x1, y1, x2, y2 = box = np.concatenate([corner, corner + size]).astype(int)
        if not box_overlap(box[None], polyps).any():
            rgb = rgb.copy()
            rgb[y1:y2, x1:x2] = cv2.resize(overlay, (x2 - x1, y2 - y1))
            break
    return rgb


def recall_under_overlays(workspace: Path, bundle_folder: Path) -> None:
    predictor = Predictor(open_bundle(bundle_folder))
    threshold = predictor.bundle.description.thresholds["confidence"]
    manifest = next(workspace.glob("steps/negatives-*/manifest.parquet"))
    samples = [one for one in read_manifest(manifest) if one.split == "test" and one.lesions]
    for name in ("none", *OVERLAYS):
        scored = []
        overlay = real_overlay(OVERLAYS[name][0]) if name in OVERLAYS else None
        for seed, sample in enumerate(samples * 3):
            rgb = read_image(Path(sample.file)).rgb
            polyps = true_boxes(sample)
            if overlay is not None:
                rgb = pasted(rgb, overlay, OVERLAYS[name][1], polyps, seed)
            found = predictor.detect(Picture.whole(rgb), threshold)
            scored.append(Scored(polyps, found.boxes_xyxy, found.scores, rgb[..., 0].size))
        recall = Matches.of(scored).at_threshold(threshold)["recall"]
        print(f"Recall with overlay {name}: {recall:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--all-sets", action="store_true", help="Train on PolypGen and BKAI too.")
    parser.add_argument("--recipe", default="default")
    options = parser.parse_args()
    where = ["--workspace", options.workspace]

    data = [*KVASIR, *(MORE_SETS if options.all_sets else NEGATIVES)]
    budget = ["--recipe", options.recipe, "--minutes", options.minutes]
    run = run_polypflow("train", "detection", *data, *budget, *where)
    summary = run.document
    print_metrics(f"Test set, at {summary['thresholds']}", summary)
    print(f"Steps: {summary['seconds']}")
    print(
        f"Beside training: {run.seconds - 60 * options.minutes:.0f} s. Peak: {run.peak_gb:.1f} GB."
    )
    tests = {name: ["--data", DATA / name] for name in ("CVC-ClinicDB", "LDPolypVideo-sample")}
    for name, test in ({"Kvasir-SEG": [*KVASIR, *NEGATIVES]} | tests).items():
        result = run_polypflow("evaluate", summary["model"], *test, *where).document
        print_metrics(name, result)
        print({kind: round(one["map50"]["value"], 3) for kind, one in result["degraded"].items()})
    recall_under_overlays(options.workspace, Path(summary["bundle"]))


if __name__ == "__main__":
    main()
