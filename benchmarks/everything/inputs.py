"""Real pictures in sets of two sizes, none of which the other speed benchmarks use, and floors."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np
from common import DATA, NEGATIVE_FRAMES, Finished, run_polypflow, seconds_of

from polypflow.compute.parallel import map_threads
from polypflow.compute.resources import cpu_count
from polypflow.data.media.images import read_image
from polypflow.data.media.writing import video_writer
from polypflow.runtime.engines import openvino_engine
from polypflow.store.bundles import Bundle
from polypflow.store.registry import Registry
from polypflow.workspace import Workspace

BKAI, CLINICDB = DATA / "bkai-igh-neopolyp", DATA / "CVC-ClinicDB"
FOLDERS = {BKAI: ("train/train", "train_gt/train_gt"), CLINICDB: ("Original", "Ground Truth")}


@dataclass(frozen=True)
class Inputs:
    folder: Path

    def workspace(self, scale: int = 10) -> Path:
        return self.folder / f"workspace-{scale}"

    def run(self, *arguments: object, scale: int = 10) -> Finished:
        return run_polypflow(*arguments, "--workspace", self.workspace(scale))

    def bundle(self, task: str) -> Bundle:
        return Registry(Workspace.at(self.workspace())).open(task)

    def output(self, name: str) -> Path:
        shutil.rmtree(path := self.folder / "output" / name, ignore_errors=True)
        return path

    def stills(self, count: int, source: Path = BKAI) -> Path:
        """With their masks, in `images` and `masks`."""
        root = self.folder / f"{source.name}-{count}"
        if not root.exists():
            for kind, its in zip(("images", "masks"), FOLDERS[source], strict=True):
                (root / kind).mkdir(parents=True)
                for file in sorted((source / its).iterdir())[:count]:
                    shutil.copy(file, root / kind)
        return root

    def images(self, count: int, source: Path = BKAI) -> list[Path]:
        return sorted((self.stills(count, source) / "images").iterdir())

    def negatives(self, count: int) -> Path:
        """From every sequence."""
        root, frames = self.folder / f"polyp-free-{count}", sorted(NEGATIVE_FRAMES.glob("*/*.jpg"))
        for file in frames[:: len(frames) // count][:count]:
            (root / file.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, root / file.parent.name)
        return root

    def video(self, frames: int) -> Path:
        """720p H.264 at 25 frames a second, which pans over a new still every two seconds."""
        path, stills = self.folder / f"{frames}-frames.mp4", self.images(80)
        if not path.exists():
            with video_writer(path) as add_frame:
                for index in range(frames):
                    if not (step := index % 50):
                        rgb = cv2.resize(read_image(stills[index // 50]).rgb, (1680, 1020))
                    add_frame(rgb[150 : 150 + 720, 8 * step : 8 * step + 1280].copy(), index / 25)
        return path

    def network(self, task: str, calls: int) -> float:
        """Seconds for the task's network alone, on every core."""
        import openvino

        bundle = self.bundle(task)
        engine = openvino_engine(bundle, many=True)
        ports = openvino.Core().read_model(bundle.folder / "graph.xml").inputs
        blanks = [np.zeros(list(port.shape)[1:], port.element_type.to_dtype()) for port in ports]
        work = map_threads(lambda _: engine(*blanks), range(40), cpu_count())
        return seconds_of(lambda: list(work)) * calls / 40


def decoding(files: Sequence[Path]) -> float:
    """Seconds for OpenCV to read them, on every core."""
    return seconds_of(lambda: all(map_threads(lambda f: cv2.imread(f).size, files, cpu_count())))


def playing(video: Path) -> float:
    """Seconds for FFmpeg to decode it, on every core."""
    with av.open(video) as file:
        file.streams.video[0].thread_type = "AUTO"
        return seconds_of(lambda: sum(1 for _ in file.decode(video=0)))
