"""Phantom data sets on disk, one for each task, laid out as real ones are."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from polypflow.data.media.images import write_image
from polypflow.data.media.writing import video_writer
from polypflow.data.phantom.drawing import HEIGHT, WIDTH, Polyp, draw_frame
from polypflow.data.request import DataRequest
from polypflow.data.tables import write_table
from polypflow.files import atomic

_PATIENT = r"(patient\d+)"
_TINT = (1, 0.5, 1.2)  # Plain enough for a localizer that has no pretrained features.
_DIAGNOSES = {True: ["Tubular adenoma, LGD", "SSL"], False: ["Hyperplastic polyp"]}


def write_stills(folder: Path, patients: int = 120, seed: int = 0) -> DataRequest:
    """Three stills with masks for each patient, and polyp-free sequences of further patients."""

    def write(root: Path, random: np.random.Generator) -> None:
        for patient, still in np.ndindex(patients, 3):
            count, is_ridged = 1 + (random.random() < 0.1), bool(patient % 2)
            rgb, mask = draw_frame(
                [Polyp.random(random, is_ridged=is_ridged) for _ in range(count)], random
            )
            write_image(root / f"polyps/images/patient{patient:03}_{still}.jpg", rgb)
            write_image(root / f"polyps/masks/patient{patient:03}_{still}.png", mask)
        for sequence, frame in np.ndindex(max(3, patients // 4), 6):
            rgb, _ = draw_frame([], random)
            write_image(root / f"polyp-free/patient{patients + sequence:03}/{frame}.jpg", rgb)

    _write_once(folder, write, seed)
    return DataRequest(
        data=(str(folder / "polyps"),),
        negatives=(str(folder / "polyp-free"),),
        patient_pattern=_PATIENT,
    )


def write_lesions(folder: Path, patients: int = 100, seed: int = 1) -> DataRequest:
    """Two captures of each lesion in a table of boxes, and a pathology table beside it."""

    def write(root: Path, random: np.random.Generator) -> None:
        captures, specimens = [], []
        for number in range(patients):
            patient, reader = f"patient{500 + number}", random.choice(["A", "B", "C"])
            for lesion in range(1, random.integers(2, 4)):
                is_ridged = random.random() < 0.45
                specimens.append((patient, lesion, random.choice(_DIAGNOSES[is_ridged])))
                for light in ("WL", "NBI"):
                    rgb, mask = draw_frame([Polyp.random(random, is_ridged=is_ridged)], random)
                    name, (x, y, w, h) = f"{patient}_{lesion}_{light}.jpg", cv2.boundingRect(mask)
                    write_image(root / "captures" / name, rgb)
                    captures.append((name, patient, lesion, light, reader, x, y, x + w, y + h))
        header = [
            "file",
            "patient",
            "lesion",
            "light_mode",
            "reader",
            "xmin",
            "ymin",
            "xmax",
            "ymax",
        ]
        write_table(root / "captures/captures.csv", header, captures)
        write_table(root / "pathology.csv", ["MRN", "Jar", "Histology"], specimens)

    _write_once(folder, write, seed)
    return DataRequest(
        data=(str(folder / "captures"),),
        pathology=str(folder / "pathology.csv"),
        join=(("patient", "MRN"), ("lesion", "Jar"), ("diagnosis", "Histology")),
    )


def write_procedures(
    folder: Path,
    patients: int = 60,
    seed: int = 2,
    *,
    frames: int = 24,
    polyp_share: float = 0.4,
    instrument_share: float = 0,
) -> DataRequest:
    """Videos in class folders. In half a polyp drifts by, and an instrument may follow it.

    Each frame's true boxes are in `boxes/`, apart from the data that is returned.
    """

    def write(root: Path, random: np.random.Generator) -> None:
        (root / "boxes").mkdir(parents=True)
        for number in range(patients):
            name, has_polyp = f"patient{800 + number}", number % 2
            video = root / "videos" / ("polyp" if has_polyp else "normal") / f"{name}.mp4"
            polyp, tool = [
                has_polyp * round(frames * share) for share in (polyp_share, instrument_share)
            ]
            boxes = _write_procedure(video, frames, polyp, tool, random)
            if has_polyp:
                document = {"width": WIDTH, "height": HEIGHT, "frames": boxes}
                (root / f"boxes/{name}.json").write_text(json.dumps(document))

    _write_once(folder, write, seed)
    return DataRequest(data=(str(folder / "videos"),), patient_pattern=_PATIENT)


def write_withdrawal(path: Path, seconds_each: float = 1, seed: int = 3) -> Path:
    """A video of two polyps with plain mucosa around each, and its true boxes beside it."""
    random, frames, boxes = np.random.default_rng(seed), round(25 * seconds_each), []
    polyps = [
        Polyp(np.array([70.0, 90]), np.array([30.0, 26]), 0),
        Polyp(np.array([130.0, 140]), np.array([38.0, 32]), 1, is_ridged=True),
    ]
    scenes = [None, polyps[0], None, None, None, polyps[1], None]
    with video_writer(path) as add_frame:
        for index, (scene, step) in enumerate(np.ndindex(len(scenes), frames)):
            polyp = scenes[scene]
            shown = (
                [replace(polyp, centre_xy=polyp.centre_xy + 25 * step / frames)] if polyp else []
            )
            rgb, mask = draw_frame(shown, random, seed + scene)
            add_frame(rgb, index / 25)
            x, y, width, height = cv2.boundingRect(mask)
            boxes.append([{"bbox": [x, y, x + width, y + height]}] if shown else [])
    document = {"width": WIDTH, "height": HEIGHT, "frames": boxes}
    path.with_suffix(".json").write_text(json.dumps(document))
    return path


def _write_procedure(
    path: Path, frames: int, polyp_frames: int, instrument_frames: int, random: np.random.Generator
) -> list[list[dict[str, list[int]]]]:
    first = int(random.integers(frames - polyp_frames - instrument_frames + 1))
    start, end, scenes = Polyp.random(random), Polyp.random(random), int(random.integers(2**30))
    boxes = []
    with video_writer(path) as add_frame:
        for index in range(frames):
            since = index - first
            way = since / max(1, polyp_frames)
            centre_xy = (1 - way) * start.centre_xy + way * end.centre_xy
            polyps = (
                [replace(start, centre_xy=centre_xy, tint=_TINT)]
                if 0 <= since < polyp_frames
                else []
            )
            with_instrument = polyp_frames <= since < polyp_frames + instrument_frames
            rgb, mask = draw_frame(
                polyps, random, scenes + index // 8, with_instrument=with_instrument
            )
            add_frame(cv2.blur(rgb, (7, 2)) if random.random() < 0.15 else rgb, index / 25)
            x, y, width, height = cv2.boundingRect(mask)
            boxes.append([{"bbox": [x, y, x + width, y + height]}] if polyps else [])
    return boxes


PHANTOMS: dict[str, Callable[[Path], DataRequest]] = {
    "detection": write_stills,
    "localization": write_procedures,
    "risk": write_lesions,
}


def _write_once(
    folder: Path, write: Callable[[Path, np.random.Generator], None], seed: int
) -> None:
    if not folder.exists():
        with atomic(folder) as draft:
            write(draft, np.random.default_rng(seed))
