import shutil

from polypflow.store.bundles import Description, Estimate, open_bundle, seal_bundle


def make_bundle(parent, weights, task="detection"):
    """A sealed folder whose weights file holds the given text. No predictor could load it."""
    folder = parent / f"bundle {weights}"
    folder.mkdir()
    (folder / "weights.safetensors").write_text(weights)
    description = Description(
        task=task,
        recipe={},
        preprocessing={},
        thresholds={"confidence": 0.25},
        metrics={"map50": Estimate(value=0.9, low=0.85, high=0.95)},
    )
    return seal_bundle(folder, description).folder


def another_version(registry, folder, threshold, spoil=lambda folder: None):
    """The first detector again, with another threshold."""
    copy = shutil.copytree(registry.open("detection:1").folder, folder / f"at {threshold}")
    description = open_bundle(copy).description
    description.thresholds["confidence"] = threshold
    spoil(copy)
    return registry.register(seal_bundle(copy, description).folder)
