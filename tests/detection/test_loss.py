from types import SimpleNamespace

import pytest
import torch
from ultralytics.utils.loss import v8DetectionLoss
from ultralytics.utils.ops import xyxy2xywh

from polypflow.detection.loss import DetectionLoss, m2iou_loss
from polypflow.detection.model import build_model
from polypflow.detection.recipe import Loss, Recipe


@pytest.mark.parametrize(
    ("predicted", "true", "expected"),
    [
        ([0, 0, 4, 4], [0, 0, 4, 4], 0),
        # IoU 1/7; both distances 2; diagonal 18.
        ([0, 0, 2, 2], [1, 1, 3, 3], 6 / 7 + 2 / 18),
        # IoU 1/4; distances 0 and 8; diagonal 32.
        ([0, 0, 2, 2], [0, 0, 4, 4], 3 / 4 + 0.75 * 8 / 32),
        # The same with the corners' parts swapped.
        ([2, 2, 4, 4], [0, 0, 4, 4], 3 / 4 + 0.75 * 8 / 32),
        # No overlap; distances 9 and 17; diagonal 29.
        ([0, 0, 1, 1], [3, 0, 5, 2], 1 + (0.25 * 9 + 0.75 * 17) / 29),
    ],
)
def test_m2iou_matches_values_worked_by_hand(predicted, true, expected):
    loss = m2iou_loss(torch.tensor([predicted]).float(), torch.tensor([true]).float(), alpha=0.25)
    assert loss.item() == pytest.approx(expected, abs=1e-5)


def test_m2iou_gradient_matches_finite_differences():
    corners = torch.rand(2, 30, 2, 2, dtype=torch.float64, generator=torch.manual_seed(0))
    predicted, true = corners.add(0.05).cumsum(dim=2).flatten(2)
    assert torch.autograd.gradcheck(lambda p: m2iou_loss(p, true, 0.25), predicted.requires_grad_())


def test_m2iou_pulls_a_box_that_does_not_overlap_towards_the_truth():
    predicted = torch.tensor([[0.0, 0, 1, 1]], requires_grad=True)
    m2iou_loss(predicted, torch.tensor([[3.0, 0, 5, 2]]), 0.25).backward()
    assert predicted.grad[0, 0] + predicted.grad[0, 2] < 0


@pytest.fixture(scope="module")
def network_and_batch():
    torch.manual_seed(0)
    model = build_model(Recipe(model={"family": "yolov8"}))
    boxes = torch.tensor([[[8.0, 10, 50, 60], [60, 50, 90, 92]], [[0] * 4, [0] * 4]])
    return model, torch.randint(256, (2, 96, 96, 3), dtype=torch.uint8), boxes


def test_with_ciou_the_loss_is_ultralytics_own(network_and_batch):
    model, images, boxes = network_and_batch
    model.network.args = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)
    labels = {
        "batch_idx": torch.zeros(2),
        "cls": torch.zeros(2),
        "bboxes": xyxy2xywh(boxes[0]) / 96,
    }
    theirs, _ = v8DetectionLoss(model.network)(
        model.network(images.permute(0, 3, 1, 2) / 255), labels
    )
    ours = DetectionLoss(Loss(box="ciou"))(model(images), boxes, 96)
    assert ours.item() == pytest.approx(theirs.sum().item() / len(images), rel=1e-3)
    assert DetectionLoss(Loss(box="m2iou"))(model(images), boxes, 96).item() != pytest.approx(
        ours.item()
    )


def test_a_batch_without_polyps_reaches_every_parameter(network_and_batch):
    model, images, _ = network_and_batch
    DetectionLoss(Loss(box="m2iou"))(model(images), torch.zeros(2, 0, 4), 96).backward()
    trained = [one for one in model.parameters() if one.requires_grad]
    assert all(one.grad is not None and one.grad.isfinite().all() for one in trained)
