from dataclasses import replace

import numpy as np
import pytest
import torch

from polypflow.data.manifest import Lesion, Sample
from polypflow.errors import InputError
from polypflow.pipelines.catalog import find_recipe
from polypflow.risk.captures import captures_of
from polypflow.risk.context import Vocabulary
from polypflow.risk.judge import Judge, Measures
from polypflow.risk.model import Classifier
from polypflow.risk.networks import MaskedAutoencoder, trunk
from polypflow.risk.recipe import Decision, Model

BLANK = Sample(
    source="s",
    name="a",
    file="a",
    content_hash="0",
    width=9,
    height=9,
    view_xyxy=(0, 0, 9, 9),
    presence="polyp",
)


def captures(labels, **columns):
    samples = [
        replace(
            BLANK,
            file=str(row),
            lesions=(Lesion((1, 1, 5, 5), diagnosis="premalignant" if label else "benign"),),
            attributes=tuple((name, str(values[row])) for name, values in columns.items()),
        )
        for row, label in enumerate(labels)
    ]
    return captures_of(samples)


def test_bionnicas_layers_have_the_papers_shapes():
    pixels, shapes = torch.zeros(1, 3, 225, 225), []
    for layer in trunk("bionnica"):
        pixels = layer(pixels)
        shapes.append(tuple(pixels.shape[1:]))
    assert shapes == [(32, 112, 112), (64, 55, 55), (128, 26, 26), (86_528,)]


def test_the_latent_code_and_embeddings_join_the_flattened_features():
    vocabulary = Vocabulary(user=["reader=a"], item=["site=rectum", "site=caecum"])
    model = Classifier(find_recipe("risk", "paper"), vocabulary, None).eval()
    assert model.hidden[0].weight.shape == (128, 86_528 + 64 + 2 * 8 + 1)
    picture = torch.randint(256, (1, 225, 225, 3), dtype=torch.uint8)
    known, unseen, missing = (
        model(picture, torch.from_numpy(vocabulary.encode(0.1, columns))[None])[0, 0].item()
        for columns in ({"reader": "A", "site": "Rectum"}, {"reader": "Z"}, {"reader": None})
    )
    assert unseen == missing != known


@pytest.mark.parametrize(
    ("arm", "millions"), [("ZF Net", 58), ("AlexNet", 57), ("VGG-16", 134), ("ResNet-50", 24)]
)
def test_the_comparisons_are_the_known_networks(arm, millions):
    with torch.device("meta"):
        model = Classifier(find_recipe("risk", "paper").arms()[arm], Vocabulary(), None)
    assert round(sum(one.numel() for one in model.parameters()) / 1e6) == millions


def test_the_autoencoder_cannot_see_what_it_must_fill_in():
    autoencoder, seen = MaskedAutoencoder(8), []
    autoencoder.encoder.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    autoencoder(
        torch.randint(256, (1, 64, 64, 3), dtype=torch.uint8).repeat(2, 1, 1, 1), torch.arange(2)
    )
    hidden = seen[0][:, 0] == 0
    assert hidden[0, :8, :8].all()
    assert torch.equal(hidden[0], ~hidden[1])


LABELS = np.arange(200) % 2 == 0


def test_a_column_that_gives_the_label_away_is_refused():
    with pytest.raises(InputError, match="diagnosis could give the label away"):
        find_recipe("risk", "paper", ["model.item_columns=[diagnosis]"])
    types = np.where(LABELS, np.where(np.arange(200) % 4, "adenoma", "serrated"), "hyperplastic")
    with pytest.raises(InputError, match="morphology gives the label away"):
        Vocabulary.of(captures(LABELS, morphology=types), Model(item_columns=["morphology"]))


def test_screening_keeps_a_column_that_tells_something_and_drops_others():
    sizes = np.where(LABELS ^ (np.arange(200) % 5 == 0), "12 mm", "3")
    data = captures(LABELS, size=sizes, reader=np.arange(200), site=np.arange(200) // 2 % 2)
    vocabulary = Vocabulary.of(data, Model(user_columns=["reader"], item_columns=["size", "site"]))
    assert vocabulary == Vocabulary(item=["size=diminutive", "size=large"])


def measured(count, seed):
    """Logits three times too sure of themselves."""
    random = np.random.default_rng(seed)
    true_logits = random.normal(0, 3, count)
    labels = random.random(count) < 1 / (1 + np.exp(-true_logits))
    outputs = np.column_stack([3 * true_logits + 1, random.normal(1, 0.1, (count, 8))])
    return Measures.of(outputs, random.uniform(0.8, 1.2, (count, 2))), labels


@pytest.fixture(scope="module")
def judge():
    validation, labels = measured(20_000, 0)
    return Judge.fit(Decision(), lambda: measured(500, 1)[0], validation, captures(labels))


def test_calibration_and_thresholds_hold_on_new_captures(judge):
    measures, labels = measured(20_000, 2)
    verdicts = np.array([call.verdict for call in judge.calls(measures)])
    assert judge.slope == pytest.approx(1 / 3, abs=0.03)
    assert (verdicts[labels] != "benign").mean() == pytest.approx(0.91, abs=0.012)
    assert (verdicts == "uncertain").mean() == pytest.approx(0.095, abs=0.02)


def test_an_unfamiliar_capture_is_never_benign(judge):
    outputs = np.tile([-30.0, *np.ones(8)], (4, 1))
    outputs[3, 1:5] = -1
    calls = judge.calls(Measures.of(outputs, np.array([[1, 1], [0.2, 1], [1, 0.2], [1, 1]])))
    assert [call.verdict for call in calls] == ["benign", "uncertain", "uncertain", "uncertain"]
    assert [call.doubt for call in calls[1:]] == [
        "too dark",
        "too blurred",
        "unlike the training data",
    ]
