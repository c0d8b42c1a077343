"""`analyze` beside Ultralytics' tracking, its memory, and what tracking does to alerts.

python benchmarks/procedures.py FOLDER --default MODEL [--parts speed memory alerts]

MODEL is a `default` detector's bundle. The YOLOv8n for both sides is trained in FOLDER, once.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import peers
from common import DATA, NEGATIVE_FRAMES, NEGATIVES, run_polypflow
from footage import video_1080p

FIGURES = ("lesion_sensitivity", "first_detection_s", "frame_sensitivity", "frame_specificity")


def analyze(folder: Path, model: Path, minutes: float, *, watch_memory: bool) -> None:
    options = [video_1080p(folder, minutes), "--model", model, "--no-video", "--workspace", folder]
    run = run_polypflow("analyze", *options, watch_memory=watch_memory)
    frames, lesions = sum(run.document["frames"].values()), len(run.document["lesions"])
    memory = f", peak {run.peak_gb:.2f} GB" if watch_memory else ""
    print(f"  {frames:,} frames, {lesions} lesions: {frames / run.seconds:.0f} frames/s{memory}")


def speed(folder: Path, default: Path) -> None:
    """Whole commands, start-up included."""
    ours, video = peers.yolov8n(folder), video_1080p(folder, 3)
    exported = peers.write_export(peers.write_checkpoint(ours, folder))
    print("polypflow, YOLOv8n in int8")
    analyze(folder, ours, 3, watch_memory=False)
    # Its quickest tracker, which is ours too.
    command = [sys.executable, peers.__file__, "track", exported, video, "bytetrack.yaml"]
    started = time.perf_counter()
    frames = int(subprocess.check_output(command).split()[-1])
    print(f"Ultralytics, int8 OpenVINO: {frames / (time.perf_counter() - started):.0f} frames/s")


def memory(folder: Path, default: Path) -> None:
    print("polypflow, the default detector")
    for minutes in (3, 30):
        analyze(folder, default, minutes, watch_memory=True)


def alerts(folder: Path, default: Path) -> None:
    """The polyp-free sequences state no frame rate, and are taken to have 25 frames a second."""
    sets = {
        "LDPolypVideo": ["--data", DATA / "LDPolypVideo-sample"],
        NEGATIVE_FRAMES.name: [*NEGATIVES, "--frame-rate", 25],
    }
    for name, data in sets.items():
        options = [default, *data, "--no-degraded", "--workspace", folder]
        result = run_polypflow("evaluate", *options, watch_memory=False).document
        print(name, result["counts"])
        for figure in (*FIGURES, "false_alerts_per_minute"):
            pair = [result["metrics"].get(figure + suffix) for suffix in ("", "_untracked")]
            print(f"  {figure}: with tracking {pair[0]}, without {pair[1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--default", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", default=["speed", "memory", "alerts"])
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for part in options.parts:
        {"speed": speed, "memory": memory, "alerts": alerts}[part](options.folder, options.default)


if __name__ == "__main__":
    main()
