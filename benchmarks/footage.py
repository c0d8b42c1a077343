"""1080p test footage: the LDPolypVideo clip's moving frames, enlarged and looped."""

from pathlib import Path

import av
import cv2
import numpy as np
from common import DATA

from polypflow.data.field_of_view import picture_view
from polypflow.data.media.video import iter_frames
from polypflow.procedure.screening import Appearance, Screen

RATE = 25


def frames_1080p() -> list[np.ndarray]:
    """RGB. There and back, so that the loop has no cut; filling the frame, so no black is free."""
    screen, moving = Screen(), []
    for frame in iter_frames(next((DATA / "LDPolypVideo-sample").glob("*.mp4"))):
        appearance = Appearance.of(frame.picture, picture_view(frame.picture))
        if screen.state_of(frame.time_s, appearance) != "frozen":
            moving.append(
                cv2.resize(frame.picture.rgb, (1920, 1080), interpolation=cv2.INTER_CUBIC)
            )
    return moving + moving[-2:0:-1]


def jpegs_1080p() -> list[bytes]:
    quality = [cv2.IMWRITE_JPEG_QUALITY, 90]
    return [cv2.imencode(".jpg", rgb[..., ::-1], quality)[1].tobytes() for rgb in frames_1080p()]


def video_1080p(folder: Path, minutes: float) -> Path:
    """H.264 with x264's default settings. One loop is encoded, and its packets are repeated."""
    loop, path = folder / "loop.mp4", folder / f"{minutes:g}-minutes.mp4"
    if not loop.exists():
        with av.open(loop, "w") as file:
            stream = file.add_stream("libx264", rate=RATE, width=1920, height=1080)
            for rgb in [*frames_1080p(), None]:
                file.mux(stream.encode(None if rgb is None else av.VideoFrame.from_ndarray(rgb)))
    if not path.exists():
        with av.open(loop) as source, av.open(path, "w") as target:
            (stream,) = source.streams
            copy = target.add_stream_from_template(stream)
            for turn in range(round(60 * minutes * RATE / stream.frames)):
                source.seek(0)
                for packet in filter(lambda one: one.size, source.demux(stream)):
                    shift = turn * round(stream.frames / RATE / stream.time_base)
                    packet.pts, packet.dts, packet.stream = (
                        packet.pts + shift,
                        packet.dts + shift,
                        copy,
                    )
                    target.mux(packet)
    return path
