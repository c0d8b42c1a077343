"""Run Great Expectations suites. Importing GX takes seconds, so its verdicts are remembered."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from polypflow.data.checks.memo import Memo
from polypflow.data.checks.suites import Columns, Expectation
from polypflow.errors import InputError
from polypflow.files import hash_values

TABLES = ("samples", "boxes", "balance")


@dataclass(frozen=True)
class Failure:
    expectation: int
    """Its position in the suite."""
    rows: list[int]
    """Empty where the expectation is about a column or the table as a whole."""
    observed: str


@dataclass(frozen=True)
class UserSuite:
    path: Path
    table: str
    expectations: list[Expectation]


def read_suite(path: Path) -> UserSuite:
    """A suite as GX saves it, in JSON or YAML. `meta.table` names the table that it checks."""
    try:
        document = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise InputError(f"The suite {path} cannot be opened: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise InputError(f"The suite {path} is not JSON or YAML: {_one_line(error)}") from error
    match document:
        case {"expectations": [*expectations]} if all(map(_is_expectation, expectations)):
            meta = document.get("meta")
            table = meta.get("table", "samples") if isinstance(meta, dict) else "samples"
        case _:
            raise InputError(
                f"The suite {path} needs a list `expectations`, each with `type` and `kwargs`."
            )
    if table not in TABLES:
        raise InputError(f"{path}: meta.table is '{table}'. Use one of {', '.join(TABLES)}.")
    return UserSuite(path, table, expectations)


def run_suite(
    name: str, expectations: Sequence[Expectation], columns: Columns, cache: Path
) -> list[Failure]:
    """The expectations that fail, in the suite's order."""
    key = hash_values(version("great_expectations"), repr(expectations), columns)
    memo = Memo(cache, "expectations", list[Failure])
    return memo.recall(key, lambda: _validate(name, expectations, columns))


def _validate(name: str, expectations: Sequence[Expectation], columns: Columns) -> list[Failure]:
    batch = _batch(columns)
    failures = []
    for position, expectation in enumerate(expectations):
        try:
            result = batch.validate(_build(expectation), result_format="COMPLETE")
        except Exception as error:  # GX has no common base for what a faulty expectation raises
            raise InputError(f"{name}: {expectation['type']}: {_one_line(error)}") from error
        if problem := _problem(result.exception_info):
            raise InputError(
                f"{name}: {expectation['type']} could not run: {_one_line(problem)} "
                f"The columns are {', '.join(columns)}."
            )
        if not result.success:
            rows = result.result.get("unexpected_index_list") or []
            observed = str(result.result.get("observed_value", ""))
            failures.append(Failure(position, [int(row) for row in rows], observed))
    return failures


def _batch(columns: Columns) -> Any:
    import great_expectations as gx
    import pandas as pd
    from great_expectations.data_context.types import base

    settings = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(),
        progress_bars=base.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    context = gx.get_context(settings, mode="ephemeral")
    asset = context.data_sources.add_pandas("manifest").add_dataframe_asset("manifest")
    definition = asset.add_batch_definition_whole_dataframe("all")
    return definition.get_batch({"dataframe": pd.DataFrame(columns)})


def _build(expectation: Expectation) -> Any:
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    return ExpectationConfiguration(expectation["type"], expectation["kwargs"]).to_domain_obj()


def _problem(exception_info: dict[str, Any]) -> str | None:
    """GX gives either one record or one for each metric."""
    records = [exception_info] if "raised_exception" in exception_info else exception_info.values()
    return next((one["exception_message"] for one in records if one["raised_exception"]), None)


def _is_expectation(item: object) -> bool:
    match item:
        case {"type": str(), "kwargs": dict()}:
            return True
    return False


def _one_line(problem: object) -> str:
    return " ".join(str(problem).split())[:300]
