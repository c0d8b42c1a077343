import pytest

from polypflow.errors import InputError
from polypflow.pipelines.catalog import find_recipe


def test_the_paper_recipe_has_the_papers_constants():
    recipe = find_recipe("detection", "paper")
    training = recipe.training
    assert (recipe.image_size, recipe.loss.box, recipe.loss.m2iou_alpha) == (512, "m2iou", 0.25)
    assert (training.optimizer, training.learning_rate, training.batch_size) == ("adam", 1e-4, 16)
    assert (training.epochs, training.patience, recipe.augmentation.ten_views) == (200, 150, True)


def test_overrides_are_read_as_yaml_and_keep_the_rest():
    recipe = find_recipe(
        "detection", "paper", ["training.learning_rate=3e-4", "augmentation.clahe=yes"]
    )
    assert (recipe.training.learning_rate, recipe.augmentation.clahe) == (3e-4, True)
    assert recipe.training.epochs == 200


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("training.epoch=3", r"no key training\.epoch\. Did you mean training\.epochs\?"),
        ("trainng.epochs=3", r"Did you mean training\.epochs\?"),
        ("epochs=3", r"Did you mean training\.epochs\?"),
        ("training.epochs=many", r"training\.epochs is 'many'"),
        ("training.minutes=0", "greater than 0"),
        ("image_size=300", "multiple of 32"),
        ("model.frozen=(", "regular expression"),
        ("training.workers=3", "multiple of the 3 workers"),
        ("training.epochs", "write key=value"),
    ],
)
def test_a_bad_override_names_its_key(override, message):
    with pytest.raises(InputError, match=message):
        find_recipe("detection", "default", [override])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    path = tmp_path / "mine.yaml"
    path.write_bytes("# Größe\r\ntraining:\r\n  epochs: 7\r\n".encode(encoding))
    assert find_recipe("detection", str(path)).training.epochs == 7


@pytest.mark.parametrize(("text", "message"), [("", "not a recipe"), ("a: [", "not valid YAML")])
def test_a_file_that_is_no_recipe(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        find_recipe("detection", str(tmp_path / "mine.yaml"))
