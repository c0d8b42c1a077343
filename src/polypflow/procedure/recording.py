"""Write each frame as it passes: its field of view into a video, and its alerts into a file."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2
import numpy as np

from polypflow.data.field_of_view import cut_view, to_view
from polypflow.data.manifest import Box
from polypflow.data.media.images import write_image
from polypflow.data.media.video import Frame
from polypflow.data.media.writing import video_writer
from polypflow.procedure.screening import State
from polypflow.procedure.summary import STILL_FILE, TRACKS_FILE, VIDEO_FILE, VideoKind
from polypflow.procedure.tracking import Alert

ALERT_RGB = (40, 255, 160)

Record = Callable[[Frame, State, Sequence[Alert]], None]


@contextmanager
def recorder(
    folder: Path, view: Box, pixel_aspect: float, video: VideoKind, *, is_still: bool
) -> Iterator[Record]:
    with ExitStack() as stack:
        tracks = stack.enter_context((folder / TRACKS_FILE).open("w"))
        has_video = video != "none" and not is_still
        add_frame = stack.enter_context(video_writer(folder / VIDEO_FILE)) if has_video else None
        separator = ""

        def record(frame: Frame, state: State, alerts: Sequence[Alert]) -> None:
            nonlocal separator
            for alert in alerts:
                moment = {"frame": frame.index, "time_s": round(frame.time_s, 3)}
                tracks.write(f"{separator}\n{json.dumps(moment | alert.as_json())}")
                separator = ","
            if video == "none":
                return
            rgb = cut_view(frame.picture, view, pixel_aspect)
            if state == "outside":
                rgb[:] = 0
            for alert in alerts if video == "annotated" else ():
                draw_box(rgb, to_view(alert.box_xyxy, view, 1), str(alert.lesion))
            if add_frame:
                add_frame(rgb, frame.time_s)
            else:
                write_image(folder / STILL_FILE, rgb)

        tracks.write("[")
        yield record
        tracks.write("\n]\n")


def draw_box(rgb: np.ndarray, shares_xyxy: np.ndarray, label: str = "") -> None:
    x1, y1, x2, y2 = np.rint(shares_xyxy * np.tile(rgb.shape[1::-1], 2)).astype(int).tolist()
    scale = max(len(rgb) / 700, 0.45)
    corner = (x1 + 3, max(y1 - 6, round(24 * scale)))
    for colour, extra in (((0, 0, 0), 2), (ALERT_RGB, 0)):  # A dark rim shows on any tissue.
        cv2.rectangle(rgb, (x1, y1), (x2, y2), colour, 2 + extra)
        cv2.putText(rgb, label, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 2 + extra)
