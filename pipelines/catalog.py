"""Recipes and studies, by name or by file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from polypflow.errors import InputError
from polypflow.recipes import BaseRecipe, load_recipe
from polypflow.studies.study import Study
from polypflow.tasks import TASKS, part_of

_HERE = Path(__file__).parent


def find_recipe(task: str, name_or_file: str, overrides: Sequence[str] = ()) -> BaseRecipe:
    kind = part_of(task, "recipe").Recipe
    return load_recipe(kind, _find("recipe", _HERE / "recipes" / task, name_or_file), overrides)


def find_study(name_or_file: str, overrides: Sequence[str] = ()) -> tuple[Study, BaseRecipe]:
    """And the recipe that its arms share. A recipe's file is looked for beside the study first."""
    path = _find("study", _HERE / "studies", name_or_file)
    study = load_recipe(Study, path, overrides)
    beside = path.parent / study.recipe
    base = find_recipe(study.task, str(beside) if beside.is_file() else study.recipe)
    study.trials(base)  # A mistake in any arm shows now, and not hours from now.
    return study, study.recipe_for(base, {})


def _find(noun: str, folder: Path, name_or_file: str) -> Path:
    shipped = {path.stem: path for path in sorted(folder.glob("*.yaml"))}
    path = shipped.get(name_or_file, Path(name_or_file))
    if not path.is_file():
        raise InputError(
            f"There is no {noun} {name_or_file}. Give a YAML file, or one of: {', '.join(shipped)}."
        )
    return path


def default_weights() -> dict[str, str]:
    """The Hugging Face repositories that the default recipes start from, and a task of each."""
    recipes: dict[str, Any] = {task: find_recipe(task, "default") for task in TASKS}
    return {
        f"timm/{recipes['detection'].model.backbone}": "detection",
        recipes["localization"].segmenter.weights: "localization",
        **{recipes[task].model.backbone: task for task in ("localization", "risk")},
    }
