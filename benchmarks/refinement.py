"""WSPolypNet's refinement beside plain float32 `sam2`, run once a point; and memory on long videos.

python benchmarks/refinement.py [--frames 12] [--bundle FOLDER --lengths 300 3000]
"""

import argparse
import json
import tempfile
import time
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import torch
from common import DATA, run_polypflow

from polypflow.data.media.video import iter_frames
from polypflow.data.media.writing import video_writer
from polypflow.localization import maps, refinement
from polypflow.localization.sam_weights import read_sam_weights
from polypflow.localization.segmenter import CONFIG, Segmenter, overrides_for
from polypflow.runtime.backbones import Normalise
from polypflow.store.weights import from_hub

CLIP = DATA / "LDPolypVideo-sample/test_polyp_seq1.mp4"
SIZE, MAP_SIZE = 512, 224


class Plain:
    """The stock video predictor behind the segmenter's interface. It reuses nothing."""

    def __init__(self, weights: Path, frames: np.ndarray) -> None:
        from sam2.build_sam import build_sam2_video_predictor

        self.model = build_sam2_video_predictor(
            CONFIG, device="cpu", hydra_overrides_extra=overrides_for(SIZE)
        )
        self.model.load_state_dict(read_sam_weights(weights))
        self.model.fill_hole_area = 0  # It needs a CUDA extension.
        self.pixels = Normalise()(torch.from_numpy(frames)).contiguous()

    def propagate(self, _: object, count: int, seed: int, points_xy: np.ndarray) -> np.ndarray:
        return np.stack([self._track(self.pixels[:count], seed, point) for point in points_xy])

    def from_point(self, index: int, point_xy: np.ndarray) -> np.ndarray:
        return self._track(self.pixels[index : index + 1], 0, point_xy)[0]

    def _track(self, pixels: torch.Tensor, seed: int, point_xy: np.ndarray) -> np.ndarray:
        # It is handed decoded frames, which spares it reading JPEG files.
        with patch(
            "sam2.sam2_video_predictor.load_video_frames", return_value=(pixels, SIZE, SIZE)
        ):
            state = self.model.init_state("")
        self.model.add_new_points_or_box(state, seed, 1, points=point_xy[None] * SIZE, labels=[1])
        masks = {
            index: logits[0, 0].numpy()
            for reverse in (False, True)
            for index, _, logits in self.model.propagate_in_video(state, reverse=reverse)
        }
        return np.stack([masks[index] for index in sorted(masks)])


def stand_in_maps(count: int) -> np.ndarray:
    """Coarse maps that peak on the clip's polyps, like a trained classifier's."""
    truth = json.loads(CLIP.with_name("test_polyp_seq1_gt.json").read_text())
    heat = np.random.default_rng(0).random((count, 7, 7), np.float32) / 5
    for one, boxes in zip(heat, truth["frames"], strict=False):
        for rank, box in enumerate(boxes):
            centre = np.reshape(box["bbox"], (2, 2)).mean(axis=0) / (
                truth["width"],
                truth["height"],
            )
            one[int(7 * centre[1]), int(7 * centre[0])] = 0.8 + 0.2 * rank
    heat[count // 2] *= 1.1
    return maps.enlarged(heat, MAP_SIZE)


def compare_speed(count: int) -> None:
    frames = np.stack(
        [cv2.resize(f.picture.rgb, (SIZE, SIZE)) for f in islice(iter_frames(CLIP), count)]
    )
    weights, heat = from_hub("facebook/sam2.1-hiera-tiny"), stand_in_maps(count)
    segmenter, plain = Segmenter(weights, SIZE), Plain(weights, frames)
    sides = {
        "polypflow": (segmenter, cache(lambda index: segmenter.encode(frames[index]))),
        "sam2": (plain, int),
    }
    warm_up = {"polypflow": lambda index: segmenter.encode(frames[index]), "sam2": int}
    masks, seconds = {}, {}
    for name, (model, frame_at) in sides.items():
        model.propagate(warm_up[name], 3, 0, np.full((1, 2), 0.5))
        started = time.perf_counter()
        masks[name] = refinement.masks_by_tracks(model, frame_at, heat)
        seconds[name] = time.perf_counter() - started
        print(f"{name}: {seconds[name] / count:.2f} s a frame")
    ours, theirs = masks.values()
    iou = (ours & theirs).sum(axis=(1, 2)) / (ours | theirs).sum(axis=(1, 2))
    print(f"{seconds['sam2'] / seconds['polypflow']:.2f}x, mean mask IoU {iou.mean():.3f}")


def compare_memory(bundle: Path, lengths: list[int]) -> None:
    pictures = [frame.picture.rgb for frame in iter_frames(CLIP)]
    for length in lengths:
        with tempfile.TemporaryDirectory() as folder:
            with video_writer(video := Path(folder, "looped.mp4")) as add_frame:
                for index, rgb in zip(range(length), cycle(pictures)):
                    add_frame(rgb, index / 25)
            run = run_polypflow("predict", bundle, video)
        print(f"{length} frames: {run.peak_gb:.2f} GB, {run.seconds:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=16, help="0 skips the speed comparison")
    parser.add_argument("--bundle", type=Path, help="a localizer, for the memory figures")
    parser.add_argument("--lengths", type=int, nargs="+", default=[300, 3000])
    options = parser.parse_args()
    if options.frames:
        compare_speed(options.frames)
    if options.bundle:
        compare_memory(options.bundle, options.lengths)


if __name__ == "__main__":
    main()
