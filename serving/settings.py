"""Everything about the server that a site may change."""

from datetime import timedelta
from typing import ClassVar, Self

from pydantic import Field, model_validator

from polypflow.procedure.policy import Policy
from polypflow.recipes import Section


class Limits(Section):
    request_mib: float = Field(default=64, gt=0)
    """For every route but `/v1/procedures`, and for each frame of a stream."""
    video_mib: float = Field(default=8192, gt=0)
    video_minutes: float = Field(default=180, gt=0)
    video_megapixels: float = Field(default=9, gt=0)
    requests: int = Field(default=32, ge=1)
    """For each model, those that are being received, wait or run."""
    procedures: int = Field(default=32, ge=1)
    """Those that are being received, wait or run."""
    streams: int = Field(default=4, ge=1)
    idle_s: float = Field(default=60, gt=0)
    """An upload or a stream that sends nothing for this long is ended."""


class Placement(Section):
    replicas: int = Field(default=1, ge=1)
    max_replicas: int | None = Field(default=None, ge=1)
    """More start while requests wait."""
    cpus: float = Field(default=0, ge=0)
    """Reserved for each replica. With 0, it shares every core of its machine."""
    gpus: float | None = Field(default=None, ge=0, le=1)
    """Each replica's share of a GPU. By default, all share the GPUs that there are."""
    batch: int = Field(default=16, ge=1)
    """On a GPU, the most requests that go through the network together."""

    @model_validator(mode="after")
    def _can_grow(self) -> Self:
        if self.most_replicas < self.replicas:
            raise ValueError("max_replicas must be at least replicas")
        return self

    @property
    def most_replicas(self) -> int:
        return self.max_replicas or self.replicas


class Settings(Section):
    NOUN: ClassVar = "server configuration"

    keep_hours: float = Field(default=24, gt=0, le=24 * 3650)
    """How long a procedure's results are kept."""
    poll_s: float = Field(default=2, gt=0)
    """How often the registry is asked for the champions."""
    limits: Limits = Limits()
    alerts: Policy = Policy()
    detection: Placement = Placement()
    localization: Placement = Placement()
    risk: Placement = Placement()
    procedures: Placement = Placement()

    @property
    def keep(self) -> timedelta:
        return timedelta(hours=self.keep_hours)
