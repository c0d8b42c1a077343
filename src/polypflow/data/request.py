"""Which data the user asked for."""

from pydantic import BaseModel, ConfigDict


class DataRequest(BaseModel):
    """Local paths are absolute, so that a request means the same in every process."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    data: tuple[str, ...]
    negatives: tuple[str, ...] = ()
    splits: tuple[str, ...] = ()
    patient_pattern: str | None = None
    frame_rate: float | None = None
    suites: tuple[str, ...] = ()
    """Files with the user's own Great Expectations suites."""
    pathology: str | None = None
    """A table with a row per specimen."""
    join: tuple[tuple[str, str], ...] = ()
    """Its headings for `patient`, `procedure`, `lesion` and `diagnosis`."""
    label_map: str | None = None
