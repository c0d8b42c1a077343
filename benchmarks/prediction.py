"""Prediction beside Ultralytics, with the same YOLOv8n weights at 320 px.

python benchmarks/prediction.py FOLDER
"""

import argparse
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import peers
from common import DATA, POLYPFLOW, run_program, seconds_of, use_all_cores
from footage import jpegs_1080p

from polypflow.compute.resources import is_held_to_avx2
from polypflow.data.media.images import read_image
from polypflow.detection.answers import answer
from polypflow.detection.predictor import Predictor
from polypflow.runtime.engines import has_cuda
from polypflow.runtime.inputs import Query
from polypflow.store.bundles import open_bundle
from polypflow.workspace import Workspace

ROUNDS = 3


def compare(name: str, count: int, *sides: Callable[[], object]) -> None:
    """Ours, then the peer's, in turns. The first round only warms up."""
    rounds = [[seconds_of(side) for side in sides] for _ in range(1 + ROUNDS)][1:]
    ours, theirs = (1000 * statistics.median(side) / count for side in zip(*rounds, strict=True))
    print(f"{name}: {ours:.1f} ms against {theirs:.1f} ms, {theirs / ours:.2f}x")


def main(folder: Path) -> None:
    bundle = open_bundle(peers.yolov8n(folder))
    checkpoint = peers.write_checkpoint(bundle.folder, folder)
    from ultralytics import YOLO

    (large := folder / "1080p").mkdir(exist_ok=True)
    for number, content in enumerate(jpegs_1080p() * 3):
        (large / f"{number}.jpg").write_bytes(content)
    sets = {
        "Kvasir-SEG": sorted((DATA / "Kvasir-SEG/images").iterdir())[:200],
        "1080p": sorted(large.iterdir()),
    }
    one, many = Predictor(bundle), Predictor(bundle, many=True)
    options = {"imgsz": peers.SIZE, "conf": one.threshold, "verbose": False}
    listing = folder / "files.txt"

    def ours_in_turn(files: list[Path]) -> object:
        return [one.answer(read_image(file, peers.SIZE)) for file in files]

    def theirs_in_turn(peer: YOLO, files: list[Path]) -> object:
        return [peer.predict(file, **options) for file in files]

    def ours_together(files: list[Path]) -> object:
        return answer(many, Query(files, Workspace.at(folder)))

    def theirs_together(peer: YOLO) -> object:
        results = peer.predict(listing, stream=True, batch=16 if has_cuda() else 1, **options)
        return [len(result) for result in results]

    forms: list[tuple[Path, dict[str, int]]] = [(checkpoint, {})]
    if has_cuda():
        forms.append((checkpoint, {"quantize": 16}))
    elif not is_held_to_avx2():  # The export asks for bfloat16 if the CPU has it, and then fails.
        forms.append((peers.write_export(checkpoint), {}))
    for model, precision in forms:
        options |= precision
        peer = YOLO(model, task="detect")
        peer.add_callback("on_predict_start", use_all_cores)
        for name, files in sets.items():
            listing.write_text("\n".join(map(str, files)))
            title, count = f"{model.name} {precision}, {name}", len(files)
            sides = partial(ours_in_turn, files), partial(theirs_in_turn, peer, files)
            compare(f"{title}, a file a call", count, *sides)
            sides = partial(ours_together, files), partial(theirs_together, peer)
            compare(f"{title}, a folder", count, *sides)

    image, yolo = sets["Kvasir-SEG"][0], Path(sys.executable).with_name("yolo")
    theirs = [f"model={checkpoint}", f"source={image}", f"imgsz={peers.SIZE}", "save=False"]
    compare(
        "The whole command, on one image",
        1,
        lambda: run_program(POLYPFLOW, "predict", bundle.folder, image, watch_memory=False),
        lambda: run_program(yolo, "predict", *theirs, watch_memory=False),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    main(parser.parse_args().folder)
