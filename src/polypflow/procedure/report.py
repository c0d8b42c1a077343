"""A procedure's summary as JSON, as a table and as a page."""

from pathlib import Path

import cv2
import numpy as np

from polypflow.data.field_of_view import to_view
from polypflow.data.media.images import read_image
from polypflow.data.tables import write_table
from polypflow.procedure.policy import Policy
from polypflow.procedure.recording import draw_box
from polypflow.procedure.summary import REPORT_FILE, SUMMARY_FILE, TABLE_FILE, Lesion, Summary
from polypflow.reports.pages import jpeg_address, write_page

_COLUMNS = ("lesion", "first_s", "alert_s", "last_s", "frames", "verdict", "probability", "rule")
_BEST_COLUMNS = ("best_s", "score", "x1", "y1", "x2", "y2", "picture")
_SHOWN_FRAMES = 3
_HEIGHT = 280


def write_report(summary: Summary, policy: Policy, folder: Path) -> None:
    (folder / SUMMARY_FILE).write_text(summary.model_dump_json(indent=1))
    write_table(folder / TABLE_FILE, _COLUMNS + _BEST_COLUMNS, map(_row, summary.lesions))
    write_page(
        "procedure.html",
        folder / REPORT_FILE,
        summary=summary,
        policy=policy,
        clock=clock,
        pictures=lambda lesion: _pictures(lesion, summary, folder),
    )


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def _row(lesion: Lesion) -> list[object]:
    best = lesion.best_frames[0]
    own = [getattr(lesion, name) for name in _COLUMNS]
    return [*own, best.time_s, best.score, *best.box, best.picture]


def _pictures(lesion: Lesion, summary: Summary, folder: Path) -> list[str]:
    addresses: list[str] = []
    for best in lesion.best_frames[:_SHOWN_FRAMES]:
        rgb = read_image(folder / best.picture).rgb
        size = round(_HEIGHT * rgb.shape[1] / len(rgb)), _HEIGHT
        rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
        draw_box(rgb, to_view(np.array(best.box), summary.view, 1))
        if lesion.outline and not addresses:
            points = np.rint(to_view(np.array(lesion.outline), summary.view, 1) * size)
            cv2.polylines(rgb, [points.astype(np.int32)], True, (255, 255, 255), 1, cv2.LINE_AA)
        addresses.append(jpeg_address(rgb))
    return addresses
