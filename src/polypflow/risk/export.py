"""From trained weights to a bundle with its calibration and thresholds."""

from pathlib import Path

import torch

from polypflow.evaluation.drift import score_reference, spread
from polypflow.risk.captures import captures_of
from polypflow.risk.fitting import fit_judge
from polypflow.risk.judge import JUDGE_FILE
from polypflow.risk.predictor import Predictor
from polypflow.risk.recipe import Recipe
from polypflow.risk.selection import shows_whole_view
from polypflow.risk.task import Task
from polypflow.runtime.devices import best_device, mixed_precision, place
from polypflow.runtime.export import Trained, blank_picture, export_network
from polypflow.store.bundles import Bundle, Description


def export(recipe: Recipe, trained: Trained, folder: Path) -> Description:
    task = Task(recipe, trained.prepared, None, pretrain=False)
    context = torch.from_numpy(task.vocabulary.encode(1, {})[None])
    export_network(task.model, trained.weights, folder, blank_picture(recipe.image_size), context)
    device = best_device()
    judge = fit_judge(
        task, mixed_precision(place(task.model, device), device, recipe.training.precision)
    )
    (folder / JUDGE_FILE).write_text(judge.model_dump_json())
    description = Description(
        task="risk",
        recipe=recipe.model_dump(mode="json"),
        preprocessing={
            "crop": "field of view" if all(map(shows_whole_view, trained.samples)) else "lesion",
            "image_size": recipe.image_size,
            "vocabulary": task.vocabulary.model_dump(),
        },
        thresholds=judge.model_dump(include={"benign_below", "premalignant_from", "cutoff"}),
    )
    captures = captures_of(spread([one for one in trained.samples if one.split == "val"]))
    predictor = Predictor(Bundle(folder, description), many=True)
    calls = judge.calls(predictor.measure(captures, trained.cache, "Noting its usual scores"))
    description.reference = score_reference([call.probability for call in calls])
    return description
