"""Recipes by name or by file."""

from collections.abc import Sequence
from pathlib import Path

from polypflow.errors import InputError
from polypflow.recipes import BaseRecipe, load_recipe
from polypflow.tasks import part_of

_SHIPPED = Path(__file__).with_name("recipes")


def find_recipe(task: str, name_or_file: str, overrides: Sequence[str] = ()) -> BaseRecipe:
    kind = part_of(task, "recipe").Recipe
    shipped = {path.stem: path for path in sorted((_SHIPPED / task).glob("*.yaml"))}
    path = shipped.get(name_or_file, Path(name_or_file))
    if not path.is_file():
        raise InputError(
            f"There is no recipe {name_or_file}. Give a YAML file, or one of: {', '.join(shipped)}."
        )
    return load_recipe(kind, path, overrides)
