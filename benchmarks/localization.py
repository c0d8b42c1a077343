"""Localization from presence labels: on CVC-ClinicDB, from bags, beside a tool, and as labels.

python benchmarks/localization.py FOLDER [--parts stills bags instrument labels paper]

`labels` needs the model that `stills` leaves in FOLDER. `--recipe stills` tries that recipe.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
from common import DATA, print_metrics, run_polypflow, train_champion

from polypflow.data.manifest import Sample, read_manifest
from polypflow.data.phantom.sets import write_procedures
from polypflow.data.tables import write_table

POLYPGEN = [DATA / "PolypGen", "--splits", DATA / "splits/polypgen-negatives.csv"]
CLINICDB = DATA / "CVC-ClinicDB"
NO_SAM = "--set=segmenter=null"


def train(task: str, workspace: Path, *options: object) -> None:
    run = train_champion(task, *options, workspace=workspace)
    print_metrics(f"{workspace.name}, its own test set ({run.seconds:.0f} s)", run.document)


def evaluate(task: str, workspace: Path, *data: Path) -> None:
    options = [word for path in data for word in ("--data", path)]
    run = run_polypflow("evaluate", task, *options, "--workspace", workspace)
    print_metrics(f"{workspace.name} on {data[0].name} ({run.seconds:.0f} s)", run.document)
    print(*run.document["notes"], sep="\n")


def polypgen_samples(folder: Path) -> list[Sample]:
    return read_manifest(next(folder.glob("stills/steps/splits-*/manifest.parquet")))


def stills(folder: Path, recipe: str) -> None:
    train("localization", folder / "stills", "--data", *POLYPGEN, recipe)
    for data in (CLINICDB, DATA / "LDPolypVideo-sample"):
        evaluate("localization", folder / "stills", data)


def bags(folder: Path, recipe: str) -> None:
    """Made-up procedures of 30 real frames, of which 3 show a polyp, or none does."""
    random, rows = np.random.default_rng(0), []
    for split, count in (("train", 48), ("val", 4), ("test", 2)):
        members = [sample for sample in polypgen_samples(folder) if sample.split == split]
        polyps = random.permutation([one.file for one in members if one.presence == "polyp"])
        free = [one.file for one in members if one.presence == "none"]
        for number, has_polyp in np.ndindex(count, 2):
            if not has_polyp and number % 4:
                continue
            # One picture cannot have both labels, so the two kinds of bag take alternate frames.
            own = polyps[3 * number : 3 * number + 3 * has_polyp]
            for place, file in enumerate(
                random.permutation(
                    [*own, *random.choice(free[has_polyp::2], 30 - len(own), replace=False)]
                )
            ):
                name = f"{split}{number}-{has_polyp}/{place}.jpg"
                (folder / "bag-data" / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, folder / "bag-data" / name)
                rows.append((name, has_polyp, Path(name).parent, split))
    write_table(folder / "bag-data/bags.csv", ("file", "polyp", "sequence", "split"), rows)
    train("localization", folder / "bags", "--data", folder / "bag-data", recipe, NO_SAM)
    evaluate("localization", folder / "bags", CLINICDB)


def instrument(folder: Path, recipe: str) -> None:
    """Phantom procedures: 2% of frames show the polyp, and as many a tool, in positives only."""
    shares = {"frames": 100, "polyp_share": 0.02, "instrument_share": 0.02}
    request = write_procedures(folder / "procedures", patients=20, **shares)
    train(
        "localization",
        folder / "instrument",
        "--data",
        *request.data,
        recipe,
        NO_SAM,
        "--set=image_size=140",
    )
    # Of these videos' 120 polyp-free frames, 40 show the tool.
    halves = {"frames": 10, "polyp_share": 0.5, "instrument_share": 0.5}
    write_procedures(folder / "unseen", patients=16, seed=3, **halves)
    evaluate(
        "localization", folder / "instrument", folder / "unseen/videos", folder / "unseen/boxes"
    )


def labels(folder: Path, _: str) -> None:
    """The same detector and images, with the model's boxes and with the makers' own."""
    where = ["--output", folder / "labelled", "--workspace", folder / "stills"]
    print(run_polypflow("label", *POLYPGEN, "--quick", *where).document)
    for name, data in (("from-labels", [folder / "labelled"]), ("from-truth", POLYPGEN)):
        if name == "from-truth":  # The same splits, so the same training images.
            shutil.copytree(folder / "stills/artifacts/splits", folder / name / "artifacts/splits")
            shutil.copy(folder / "stills/pseudonym.key", folder / name)
        train(
            "detection",
            folder / name,
            "--data",
            *data,
            "--set=training.epochs=4",
            "--set=training.validations=1",
        )
        evaluate("detection", folder / name, CLINICDB)


def paper(folder: Path, _: str) -> None:
    """With the weights that need only Hugging Face: X3D from a random start, and Meta's SAM 2.1."""
    weights = ["--set=model.weights=random", "--set=segmenter.weights=facebook/sam2.1-hiera-tiny"]
    budget = ["--minutes=2", "--set=training.validations=2", "--set=model.frozen_fraction=0"]
    budget += ["--set=clips.max_per_video=10", "--set=splits.test_fraction=0.02"]
    train(
        "localization",
        folder / "paper",
        "--data",
        *POLYPGEN,
        "--recipe=paper",
        *weights,
        *budget,
        "--set=training.learning_rate=0.001",
    )
    evaluate("localization", folder / "paper", CLINICDB)


def main() -> None:
    parts = {part.__name__: part for part in (stills, bags, instrument, labels, paper)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--recipe", default="default")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.folder, f"--recipe={options.recipe}")


if __name__ == "__main__":
    main()
