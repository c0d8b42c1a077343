"""YOLO's loss with Ultralytics' assigner, and M2IoU or CIoU for the boxes."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F
from ultralytics.utils.loss import DFLoss
from ultralytics.utils.metrics import bbox_iou
from ultralytics.utils.tal import TaskAlignedAssigner, bbox2dist, dist2bbox

from polypflow.detection.decoding import BINS, STRIDES, anchor_grid
from polypflow.detection.recipe import Loss


def m2iou_loss(predicted: Tensor, true: Tensor, alpha: float) -> Tensor:
    """`1 - IoU + (alpha * Dmin + (1 - alpha) * Dmax) / C` for pairs of xyxy boxes (N, 4).

    The Ds are the squared distances between the top-left and between the bottom-right corners,
    and C is the squared diagonal of the enclosing box.
    """
    corners, true_corners = predicted.view(-1, 2, 2), true.view(-1, 2, 2)
    distances = (corners - true_corners).square().sum(dim=2)
    enclosing = corners[:, 1].maximum(true_corners[:, 1]) - corners[:, 0].minimum(
        true_corners[:, 0]
    )
    penalty = alpha * distances.amin(dim=1) + (1 - alpha) * distances.amax(dim=1)
    iou = bbox_iou(predicted, true, xywh=False).squeeze(1)
    return 1 - iou + penalty / enclosing.square().sum(dim=1).clamp(min=1e-9)


def ciou_loss(predicted: Tensor, true: Tensor) -> Tensor:
    return 1 - bbox_iou(predicted, true, xywh=False, CIoU=True).squeeze(1)


class DetectionLoss:
    def __init__(self, config: Loss) -> None:
        self.config = config
        self.assigner = TaskAlignedAssigner(
            topk=10, num_classes=1, alpha=0.5, beta=6.0, stride=list(STRIDES)
        )
        self.distribution_loss = DFLoss(BINS)

    def __call__(
        self, logits: Tensor, true_xyxy: Tensor, size: int, known_xyxy: Tensor | None = None
    ) -> Tensor:
        """Logits (N, 1 + 4 * BINS, A) against boxes (N, most, 4) in pixels, padded with zeros.

        Outside each picture's `known_xyxy` (N, 4), a score is neither right nor wrong.
        """
        logits = logits.float()
        centres, strides = _anchors(size, logits.device)
        scores = logits[:, 0, :, None]
        bins = logits[:, 1:].unflatten(1, (4, BINS))

        with torch.no_grad():
            proposals = dist2bbox(_mean_bin(bins).mT * strides, centres, xywh=False)
            is_box = true_xyxy.sum(dim=2, keepdim=True) > 0
            classes = torch.zeros_like(true_xyxy[..., :1])
            _, targets, quality, assigned, _ = self.assigner(
                scores.sigmoid(), proposals, centres, classes, true_xyxy, is_box
            )

        # Only the few assigned anchors are decoded with gradients.
        image, anchor = assigned.nonzero(as_tuple=True)
        bins, weights = bins[image, :, :, anchor], quality[image, anchor, 0]
        cells, targets = (centres / strides)[anchor], targets[image, anchor] / strides[anchor]
        boxes = dist2bbox(_mean_bin(bins[..., None])[..., 0], cells, xywh=False)
        reach = bbox2dist(cells, targets, BINS - 1)

        config = self.config
        box = self._box_loss(boxes, targets) @ weights
        distribution = self.distribution_loss(bins.flatten(0, 1), reach)[:, 0] @ weights
        counted = None
        if known_xyxy is not None:
            inside = (centres >= known_xyxy[:, None, :2]) & (centres <= known_xyxy[:, None, 2:])
            counted = (inside.all(dim=2) | assigned.bool())[..., None].float()
        score = F.binary_cross_entropy_with_logits(
            scores, quality.float(), counted, reduction="sum"
        )
        total = config.box_gain * box + config.distribution_gain * distribution
        return (total + config.class_gain * score) / quality.sum().clamp(min=1)

    def _box_loss(self, predicted: Tensor, true: Tensor) -> Tensor:
        if self.config.box == "m2iou":
            return m2iou_loss(predicted, true, self.config.m2iou_alpha)
        return ciou_loss(predicted, true)


@cache  # A copy to a GPU would wait for the network, while the loss could be getting under way.
def _anchors(size: int, device: torch.device) -> list[Tensor]:
    return [torch.from_numpy(values).to(device) for values in anchor_grid(size)]


def _mean_bin(bins: Tensor) -> Tensor:
    """(N, 4, BINS, A) to (N, 4, A). Softmax is far quicker across a long last axis."""
    return (bins.softmax(dim=2) * torch.arange(BINS, device=bins.device)[:, None]).sum(dim=2)
