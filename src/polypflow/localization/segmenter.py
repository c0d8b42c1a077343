"""SAM 2.1 Hiera-tiny on frames that are encoded once, however many prompts and tracks follow."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from polypflow.errors import InputError
from polypflow.localization.sam_weights import read_sam_weights
from polypflow.runtime.backbones import Normalise
from polypflow.runtime.devices import best_device, gains_by_bfloat16, place

CONFIG = "configs/sam2.1/sam2.1_hiera_t.yaml"
_POINT, _TOP_LEFT, _BOTTOM_RIGHT = 1, 2, 3
_SAME_MASK_IOU = 0.95


class Encoded(NamedTuple):
    features: list[Tensor]
    """Three levels, finest first, each (H * W, 1, C)."""
    positions: Tensor
    sizes: list[tuple[int, int]]


def overrides_for(image_size: int) -> list[str]:
    """At 512 px this is MedSAM2's configuration."""
    side, attention = image_size // 16, "++model.memory_attention.layer"
    return [
        f"++model.image_size={image_size}",
        f"{attention}.self_attention.feat_sizes=[{side},{side}]",
        f"{attention}.cross_attention.feat_sizes=[{side},{side}]",
        "++model.binarize_mask_from_pts_for_mem_enc=true",
    ]


class Segmenter:
    """Coordinates are shares of the picture's side. Masks are logits at a quarter of its size."""

    def __init__(self, weights: Path, image_size: int, *, mixed_precision: bool = True) -> None:
        try:
            from sam2.build_sam import build_sam2
        except ImportError as error:
            raise InputError("SAM 2 is not installed. Install polypflow's `sam` extra.") from error
        self.image_size, self.device = image_size, best_device()
        self._in_bfloat16 = mixed_precision and gains_by_bfloat16(self.device)
        self._normalise = Normalise().to(self.device)
        model = build_sam2(CONFIG, device="cpu", hydra_overrides_extra=overrides_for(image_size))
        try:
            model.load_state_dict(read_sam_weights(weights))
        except RuntimeError as error:
            raise InputError(f"{weights} is not SAM 2.1 Hiera-tiny or MedSAM2.") from error
        self.model: Any = place(model, self.device).requires_grad_(False)

    def encode(self, rgb: np.ndarray) -> Encoded:
        with self._running():
            pixels = self._normalise(torch.from_numpy(rgb[None]).to(self.device))
            encoded = self.model.forward_image(pixels)
            _, features, positions, sizes = self.model._prepare_backbone_features(encoded)
        return Encoded(features, positions[-1], sizes)

    def from_point(self, frame: Encoded, point_xy: np.ndarray) -> np.ndarray:
        """(h, w): the mask that SAM itself prefers."""
        return self._decode(frame, point_xy[None], [_POINT])[3][0, 0].cpu().numpy()

    def from_box(self, frame: Encoded, box_xyxy: np.ndarray) -> np.ndarray:
        """(3, h, w): SAM's three proposals."""
        corners = np.reshape(box_xyxy, (2, 2))
        return self._decode(frame, corners, [_TOP_LEFT, _BOTTOM_RIGHT])[0][0].cpu().numpy()

    def propagate(
        self, frame_at: Callable[[int], Encoded], count: int, seed: int, points_xy: np.ndarray
    ) -> np.ndarray:
        """(K, count, h, w): a track from each point on the seed frame, forwards and backwards.

        Points that give the same mask there share one track.
        """
        first = np.stack([self.from_point(frame_at(seed), point) for point in points_xy])
        twins = _first_twins(first > 0)
        distinct, track_of_point = np.unique(twins, return_inverse=True)
        prompt = self._prompt(points_xy[distinct, None], [[_POINT]] * len(distinct))
        memory: dict[str, dict[int, Any]] = {"cond_frame_outputs": {}, "non_cond_frame_outputs": {}}
        masks = np.empty((len(distinct), count, *first.shape[1:]), np.float32)
        for index in (seed, *range(seed + 1, count), *range(seed - 1, -1, -1)):
            frame, is_seed = frame_at(index), index == seed
            with self._running():
                output = self.model.track_step(
                    index,
                    is_seed,
                    [level.expand(-1, len(distinct), -1) for level in frame.features],
                    [frame.positions.expand(-1, len(distinct), -1)],
                    frame.sizes,
                    prompt if is_seed else None,
                    None,
                    memory,
                    count,
                    track_in_reverse=index < seed,
                    run_mem_encoder=count > 1,
                )
            del output["pred_masks_high_res"]
            memory["cond_frame_outputs" if is_seed else "non_cond_frame_outputs"][index] = output
            masks[:, index] = output["pred_masks"][:, 0].cpu().numpy()
        return masks[track_of_point]

    def _decode(self, frame: Encoded, points_xy: np.ndarray, labels: list[int]) -> Sequence[Tensor]:
        levels = [*frame.features[:2], frame.features[2] + self.model.no_mem_embed]
        *fine, coarse = (
            level.permute(1, 2, 0).unflatten(2, size)
            for level, size in zip(levels, frame.sizes, strict=True)
        )
        with self._running():
            prompt = self._prompt(points_xy[None], [labels])
            return self.model._forward_sam_heads(coarse, prompt, None, fine, multimask_output=True)

    def _prompt(self, points_xy: np.ndarray, labels: list[list[int]]) -> dict[str, Tensor]:
        return {
            "point_coords": torch.tensor(points_xy * self.image_size, device=self.device).float(),
            "point_labels": torch.tensor(labels, dtype=torch.int32, device=self.device),
        }

    @contextmanager
    def _running(self) -> Iterator[None]:
        with (
            torch.inference_mode(),
            torch.autocast(self.device.type, torch.bfloat16, self._in_bfloat16),
        ):
            yield


def _first_twins(masks: np.ndarray) -> np.ndarray:
    """For each mask, the first that is all but the same."""
    shared = (masks[:, None] & masks).sum(axis=(2, 3))
    either = (masks[:, None] | masks).sum(axis=(2, 3))
    return (shared >= _SAME_MASK_IOU * either).argmax(axis=1)
