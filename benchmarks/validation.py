"""Validation's speed: against plain decoding, on a repeat, as data grows, and on a long video.

    python benchmarks/validation.py [--parts decode scale video] [--data FOLDER]

Each figure comes from a fresh process, timed after its imports, with the report included.
"""

import argparse
import gc
import importlib
import io
import json
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import av
import cv2
import numpy as np

from polypflow.compute.resources import cpu_count
from polypflow.data.media.kinds import IMAGE_SUFFIXES
from polypflow.data.request import DataRequest
from polypflow.data.snapshot import take_snapshot
from polypflow.reports.validation import write_validation_report
from polypflow.workspace import Workspace

LAZY_IMPORTS = ("great_expectations", "sklearn.ensemble", "scipy.sparse.csgraph")
IMAGES_A_FOLDER = 1000


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float
    items: int

    def __str__(self) -> str:
        return (
            f"{self.items:>7,} files {self.wall_s:7.2f} s {self.cpu_s:7.2f} s CPU "
            f"{self.peak_mb:5.0f} MB"
        )


def measure(label: str, work: Callable[..., int], *arguments: object) -> Cost:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        cost = process.submit(_timed, work, *arguments).result()
    print(f"{label:<26}{cost}", flush=True)
    return cost


def _timed(work: Callable[..., int], *arguments: object) -> Cost:
    for module in LAZY_IMPORTS:
        importlib.import_module(module)
    gc.freeze()  # Sweeping the libraries' own objects is start-up too.
    wall, cpu = time.perf_counter(), time.process_time()
    items = work(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_mb = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(time.perf_counter() - wall, time.process_time() - cpu, peak_mb, items)


def validate(data: list[Path], workspace_root: Path) -> int:
    workspace = Workspace.at(workspace_root)
    snapshot = take_snapshot(DataRequest(data=tuple(map(str, data))), workspace)
    snapshot.raise_errors()
    write_validation_report(snapshot, workspace.reports / "validation.html", workspace.cache)
    return len(snapshot.samples)


def decode(files: list[Path]) -> int:
    with ThreadPoolExecutor(cpu_count()) as pool:
        return sum(pool.map(lambda file: cv2.imread(str(file)) is not None, files))


def tissue(seed: int, width: int, height: int) -> np.ndarray:
    """Distinct reddish blotches between black side borders."""
    coarse = np.random.default_rng(seed).integers((20, 40, 120), (90, 140, 250), (18, 18, 3))
    bgr = cv2.resize(coarse.astype(np.uint8), (width, height))
    bgr[:, : width // 10] = bgr[:, -width // 10 :] = 0
    return bgr


def write_images(root: Path, first: int, count: int, size_wh: tuple[int, int]) -> None:
    """JPEG files with one box each."""
    width, height = size_wh
    box = {"label": "polyp", "xmin": 40, "ymin": 30, "xmax": width // 2, "ymax": height // 2}
    (root / "images").mkdir(parents=True)
    labels = {}
    for number in range(first, first + count):
        cv2.imwrite(str(root / "images" / f"p{number}.jpg"), tissue(number, width, height))
        labels[f"p{number}"] = {"width": width, "height": height, "bbox": [box]}
    (root / "boxes.json").write_text(json.dumps(labels))


def write_long_video(path: Path, minutes: float) -> None:
    """1080p H.264 at 25 frames a second: two encoded seconds, repeated."""
    clip = io.BytesIO()
    with av.open(clip, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=25, options={"preset": "ultrafast"})
        stream.cctx.width, stream.cctx.height = 1920, 1080
        frame = av.VideoFrame.from_ndarray(tissue(0, 1920, 1080), "bgr24").reformat(
            format="yuv420p"
        )
        for frame.pts in range(50):
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    path.parent.mkdir(parents=True)
    with av.open(io.BytesIO(clip.getvalue())) as source, av.open(str(path), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for repeat in range(round(minutes * 30)):
            source.seek(0)
            for packet in source.demux(video=0):
                if packet.size:
                    packet.pts = packet.dts = packet.pts + int(2 * repeat / packet.time_base)
                    packet.stream = stream
                    target.mux(packet)


def against_decoding(folder: Path, options: argparse.Namespace) -> None:
    if (data := options.data) is None:
        write_images(data := folder / "images", 0, options.images, (1280, 1024))
    files = [file for file in data.rglob("*") if file.suffix.lower() in IMAGE_SUFFIXES]
    images = [file for file in files if "mask" not in file.parent.name.lower()]
    decode(files)  # Everyone starts with the files in the system's cache.
    baselines = {"images": measure("decode images", decode, images)}
    if len(files) > len(images):
        baselines["images and masks"] = measure("decode images and masks", decode, files)
    first = measure("validate", validate, [data.resolve()], folder / "workspace")
    repeat = measure("validate again", validate, [data.resolve()], folder / "workspace")
    for name, baseline in baselines.items():
        print(f"  {first.wall_s / baseline.wall_s:.2f}x the time of decoding the {name}")
    print(f"  the repeat is {first.wall_s / repeat.wall_s:.1f}x as fast")


def as_data_grows(folder: Path, options: argparse.Namespace) -> None:
    small, large = options.sizes

    def write_part(first: int) -> None:
        root = folder / ("small" if first < small else "rest") / f"part{first}"
        end = min(first + IMAGES_A_FOLDER, small if first < small else large)
        write_images(root, first, end - first, (320, 256))

    starts = [*range(0, small, IMAGES_A_FOLDER), *range(small, large, IMAGES_A_FOLDER)]
    with ThreadPoolExecutor(cpu_count()) as pool:
        list(pool.map(write_part, starts))
    few = measure("validate few", validate, [folder / "small"], folder / "a")
    many = measure("validate many", validate, [folder / "small", folder / "rest"], folder / "b")
    print(f"  {large / small:g}x the images take {many.wall_s / few.wall_s:.1f}x the time")


def long_video(folder: Path, options: argparse.Namespace) -> None:
    write_long_video(folder / "data" / "normal" / "procedure.mp4", options.minutes)
    measure(f"validate {options.minutes:g} min of video", validate, [folder / "data"], folder / "a")


def main() -> None:
    parts = {"decode": against_decoding, "scale": as_data_grows, "video": long_video}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--data", type=Path, help="real images for `decode`, such as Kvasir-SEG")
    parser.add_argument("--images", type=int, default=1000, help="generated images for `decode`")
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000, 100_000])
    parser.add_argument("--minutes", type=float, default=60)
    options = parser.parse_args()
    print(f"Cores: {cpu_count()}")
    for name in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), options)


if __name__ == "__main__":
    main()
