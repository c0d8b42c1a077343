"""What is said of a procedure. Boxes and outlines are in the pixels of the video as given."""

from typing import Literal

from pydantic import BaseModel, Field

from polypflow.data.manifest import Box
from polypflow.procedure.screening import State
from polypflow.risk.rules import Verdict

SUMMARY_FILE = "summary.json"
TRACKS_FILE = "tracks.json"
TABLE_FILE = "lesions.csv"
REPORT_FILE = "report.html"
VIDEO_FILE = "video.mp4"
STILL_FILE = "still.jpg"

VideoKind = Literal["annotated", "plain", "none"]


class BestFrame(BaseModel):
    frame: int
    time_s: float
    box: Box
    score: float
    picture: str = Field(description="A JPEG of the field of view, among the procedure's files")
    probability: float | None = None
    verdict: Verdict | None = None
    doubt: str | None = None


class Lesion(BaseModel):
    lesion: int
    first_s: float
    alert_s: float = Field(description="When it was confirmed")
    last_s: float
    frames: int = Field(description="How many carry its alert")
    best_frames: list[BestFrame] = Field(description="Best first")
    outline: list[tuple[float, float]] | None = Field(default=None, description="In the best frame")
    verdict: Verdict | None = None
    probability: float | None = Field(
        default=None, description="Of premalignancy: its captures' mean"
    )
    rule: str | None = None


class Stretch(BaseModel):
    """Frames in a row that could raise no alert."""

    state: State
    first_s: float
    last_s: float


class Summary(BaseModel):
    models: dict[str, str]
    notes: list[str]
    width: int
    height: int
    view: Box = Field(description="The field of view, which is all that pictures and videos show")
    duration_s: float
    frames: dict[State, int]
    verdict: Verdict | Literal["no lesion found"] | None
    rule: str | None
    lesions: list[Lesion]
    stretches: list[Stretch]
