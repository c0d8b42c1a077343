import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from ultralytics.nn.tasks import yaml_model_load

from polypflow.detection import model as detection
from polypflow.localization import model as localization
from polypflow.pipelines.catalog import find_recipe
from polypflow.risk.context import Vocabulary
from polypflow.risk.model import Classifier
from polypflow.runtime.cuda_graphs import replay_predictions, replay_training
from polypflow.runtime.devices import mixed_precision, place

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

CUDA = torch.device("cuda")


def detector(name):
    return detection.build_model(find_recipe("detection", name))


def imported():
    return detection.Detector(detection.Foreign(yaml_model_load("yolov8n.yaml"), [0, 2]))


def localizer(name):
    return localization.build_model(find_recipe("localization", name))


def judge(name):
    return Classifier(find_recipe("risk", name), Vocabulary(), None)


def pictures(*shape):
    return torch.randint(256, (*shape, 3), dtype=torch.uint8)


def captures(name):
    size = find_recipe("risk", name).image_size
    return lambda count: (pictures(count, size, size), torch.randn(count, 1))


def clips(name, frames):
    size = find_recipe("localization", name).image_size
    return lambda count: (pictures(count, frames, size, size),)


def stills(count):
    return (pictures(count, 128, 128),)


NETWORKS = {
    **{name: (detector, [name], stills) for name in ("default", "paper", "gpu")},
    "imported": (imported, [], stills),
    "patches": (localizer, ["default"], clips("default", 1)),
    "video": (localizer, ["paper"], clips("paper", 16)),
    "risk": (judge, ["default"], captures("default")),
    "Bionnica": (judge, ["paper"], captures("paper")),
}


def settled(model, make_inputs):
    """With true batch statistics. Without them, a random network answers alike to everything."""
    for layer in place(model, CUDA).modules():
        if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
            layer.momentum = 1
    with torch.no_grad():
        mixed_precision(model.train(), CUDA)(*make_inputs(4))
    return mixed_precision(model.eval(), CUDA)


@pytest.mark.parametrize("name", NETWORKS)
@torch.inference_mode()
def test_a_replay_answers_as_the_network_does_whatever_ran_before(name):
    build, arguments, make_inputs = NETWORKS[name]
    forward = settled(build(*arguments), make_inputs)
    replay, answers = replay_predictions(forward), []
    for count in (4, 1, 3, 4):
        inputs = make_inputs(4)
        answers.append(replay(*(one[:count] for one in inputs)))
        # Another batch size takes other kernels, which round otherwise.
        expected = forward(*(one[: 1 if count == 1 else 4] for one in inputs))[:count]
        torch.testing.assert_close(answers[-1], expected.cpu())
    assert not torch.equal(answers[0], answers[-1])


def test_models_record_while_others_answer():
    def answer(forward):
        replay = replay_predictions(forward)
        with torch.inference_mode():
            batches = [pictures(1, side, side) for side in range(64, 353, 32) for _ in range(3)]
            return all(torch.equal(replay(one), forward(one).cpu()) for one in batches)

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(answer, [settled(detector("default"), stills) for _ in range(3)]))


@pytest.mark.parametrize("name", ["default", "paper"])
def test_replayed_gradients_follow_the_weights_and_the_size(name):
    model = place(detector(name), CUDA).train()
    twin = copy.deepcopy(model)
    sides = {model: replay_training(model), twin: twin}
    for size in (64, 64, 96, 96):
        batch, gradients = pictures(4, size, size), []
        for network, run in sides.items():
            network.zero_grad()
            mixed_precision(run, CUDA)(batch).square().mean().backward()
            trained = [one for one in network.parameters() if one.grad is not None]
            gradients.append(torch.cat([one.grad.flatten() for one in trained]))
            with torch.no_grad():
                torch._foreach_mul_(trained, 0.8)
        assert (gradients[0] - gradients[1]).norm() < 0.05 * gradients[1].norm()
