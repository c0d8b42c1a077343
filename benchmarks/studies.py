"""YOLO-LAN's six arms at a small size, and a search beside the full grid and random search.

python benchmarks/studies.py WORKSPACE [--parts arms search]
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from common import KVASIR, NEGATIVES, run_polypflow


def ablate(workspace: Path, study: str, *settings: str) -> dict:
    options = [f"--set={one}" for one in settings]
    run = run_polypflow(
        "ablate", study, *KVASIR, *NEGATIVES, *options, "--workspace", workspace, watch_memory=False
    )
    print(f"{run.document['plan']} It took {run.seconds / 60:.1f} min.")
    return run.document


def arms(workspace: Path) -> None:
    print(Path(ablate(workspace, "yolo-lan-small")["report"]).with_name("tables.md").read_text())


def search(workspace: Path) -> None:
    """The grid's best is chosen on validation data, as the search's is. Both are then tested."""
    found = ablate(workspace, "search-small")
    grid = ablate(
        workspace, "search-small", "search=null", "seeds=1", "base.training.validations=3"
    )
    cells = sorted(grid["trials"], key=lambda trial: -trial["validation"])
    tested = {name: figures["map50_95"] for name, figures in grid["arms"].items()}
    for cell in cells:
        print(f"  {cell['arm']}: validation {cell['validation']:.3f}, test {tested[cell['arm']]}")

    whole = [trial for trial in found["trials"] if trial["status"] == "finished"]
    winner = max(whole, key=lambda trial: trial["validation"])["arm"]
    cost = sum(trial["images"] for trial in found["trials"]) / cells[0]["images"]
    seconds = [sum(trial["seconds"] for trial in one["trials"]) for one in (found, grid)]
    print(f"The grid's best: {tested[cells[0]['arm']]}. The search's, {winner}: {tested[winner]}")
    print(f"It cost {cost:.1f} of {len(cells)} trainings, and {seconds[0]} of {seconds[1]} s.")

    # Random search with that compute draws whole cells, so the grid holds its every outcome.
    picks = [draw[0]["arm"] for draw in itertools.combinations(cells, max(1, round(cost)))]
    values = np.array([tested[name]["value"] for name in picks])
    within = np.mean(values >= tested[cells[0]["arm"]]["low"])
    print(f"Random search: {values.mean():.3f} on average; {within:.0%} within the interval.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--parts", nargs="+", default=["arms", "search"])
    options = parser.parse_args()
    for part in options.parts:
        {"arms": arms, "search": search}[part](options.workspace)


if __name__ == "__main__":
    main()
