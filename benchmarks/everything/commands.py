"""The commands that read data, train and predict, timed whole, with their start-up."""

import json
import shutil
from pathlib import Path
from typing import Any

import yaml
from common import Finished, train_champion
from everything.inputs import CLINICDB, Inputs, decoding, playing
from everything.table import SCALES, row

from polypflow.compute.resources import cpu_count
from polypflow.store.bundles import HISTORY_FILE

LEARNING = "features and the loop"


def training(inputs: Inputs) -> None:
    for scale in SCALES:
        shutil.rmtree(inputs.workspace(scale), ignore_errors=True)

    def data(scale: int) -> list[object]:
        return [inputs.stills(60 * scale), "--negatives", inputs.negatives(20 * scale)]

    def files(scale: int) -> list[Path]:
        return [*inputs.stills(60 * scale).glob("*/*"), *inputs.negatives(20 * scale).glob("*/*")]

    row(
        "validate",
        "80 images",
        lambda scale: inputs.run("validate", *data(scale), scale=scale),
        "decoding",
        lambda _: decoding(files(10)),
    )
    options = {
        "detection": ["--set=training.epochs=4", "--set=training.validations=1"],
        "localization": [],
        "risk": ["--set=decision.inner_folds=2"],
    }
    for task, its in options.items():

        def train(scale: int, task: str = task, its: list[str] = its) -> Finished:
            given = data(scale)[: 1 if task == "risk" else None]
            return train_champion(task, "--data", *given, *its, workspace=inputs.workspace(scale))

        row(
            f"train {task}",
            "60 images" if task == "risk" else "80 images",
            train,
            LEARNING,
            _learning,
        )

    def resume(scale: int) -> Finished:
        max(inputs.workspace(scale).glob("runs/*/summary.json")).unlink()
        return inputs.run("runs", "resume", scale=scale)

    row("runs resume", "60 images, all reused", resume, "its steps", _steps)

    def demo(scale: int) -> Finished:
        steps = ["--set=training.minutes=null", f"--set=training.steps={10 * scale}"]
        return Inputs(inputs.output("demo")).run("demo", *steps, "--set=training.validations=1")

    row("demo", "10 batches", demo, LEARNING, _learning)


def _learning(summary: dict[str, Any]) -> float:
    history = json.loads(Path(summary["bundle"], HISTORY_FILE).read_bytes())
    return summary["seconds"]["augment"] + history[-1]["seconds"]


def _steps(summary: dict[str, Any]) -> float:
    return sum(summary["seconds"].values())


def studies(inputs: Inputs) -> None:
    def ablate(scale: int) -> Finished:
        study = {"task": "detection", "recipe": "demo", "seeds": 2, "budget": {"steps": 10 * scale}}
        study["base"] = {"image_size": 96, "training.validations": 1}
        study["factors"] = {"loss.box": ["ciou", "m2iou"]}
        (file := inputs.folder / "study.yaml").write_text(yaml.safe_dump(study))
        return Inputs(inputs.output("study")).run("ablate", file, "--data", inputs.stills(60))

    def loops(summary: dict[str, Any]) -> float:
        return sum(trial["seconds"] for trial in summary["trials"]) / cpu_count()

    row("ablate", "4 trials of 10 batches", ablate, "its trials", loops)


def inference(inputs: Inputs) -> None:
    both = "decoding and the network"

    def on_stills(task: str, count: int, per_still: float = 1) -> float:
        return decoding(inputs.images(count)) + inputs.network(task, round(per_still * count))

    def on_video(task: str, frames: int) -> float:
        return playing(inputs.video(frames)) + inputs.network(task, frames)

    def predict(task: str, count: int, *options: str) -> Any:
        return lambda scale: inputs.run(
            "predict", task, inputs.stills(count * scale) / "images", *options
        )

    row(
        "predict detection",
        "60 images",
        predict("detection", 60),
        both,
        lambda _: on_stills("detection", 600),
    )
    row(
        "predict risk",
        "60 images",
        predict("risk", 60),
        "decoding and both networks",
        lambda result: (
            on_stills("detection", 600) + inputs.network("risk", len(result["captures"]))
        ),
    )
    row(
        "predict localization --quick",
        "60 images",
        predict("localization", 60, "--quick"),
        both,
        lambda _: on_stills("localization", 600),
    )
    row(
        "predict localization",
        "6 images",
        predict("localization", 6),
        "the same, without SAM",
        lambda _: on_stills("localization", 60),
    )
    row(
        "predict detection VIDEO",
        "6 s",
        lambda scale: inputs.run("predict", "detection", inputs.video(150 * scale)),
        both,
        lambda _: on_video("detection", 1500),
    )
    for options in ([], ["--no-video"]):
        row(
            " ".join(["analyze", *options]),
            "6 s, all three models",
            lambda scale, its=options: inputs.run("analyze", inputs.video(150 * scale), *its),
            "decoding and the detector",
            lambda _: on_video("detection", 1500),
        )
    row(
        "evaluate detection",
        "60 images",
        lambda scale: inputs.run(
            "evaluate", "detection", "--data", inputs.stills(60 * scale, CLINICDB)
        ),
        both,
        lambda _: (
            decoding(inputs.images(600, CLINICDB)) + inputs.network("detection", 600 + 5 * 300)
        ),
    )
    row(
        "label --quick",
        "60 images",
        lambda scale: inputs.run(
            "label", inputs.stills(60 * scale), "--quick", "--output", inputs.output("labels")
        ),
        both,
        lambda result: on_stills("localization", 600, result["images"] / 600),
    )
