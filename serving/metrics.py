"""What Prometheus reads at `/metrics`. No label holds anything that a user sent."""

import time
from collections import Counter as Tally
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from polypflow.evaluation.drift import Features, stability_index
from polypflow.procedure.jobs import Ending
from polypflow.serving.roster import Roster
from polypflow.store.bundles import Bundle
from polypflow.store.decisions import Decision
from polypflow.tasks import TASKS

DRIFT_WINDOW = 1000
DRIFT_FROM = 100
"""With fewer values, chance alone would look like drift."""

_BUCKETS_S = (0.01, 0.02, 0.04, 0.08, 0.12, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics(Collector):
    def __init__(self, roster: Roster, admitted: Mapping[str, int]) -> None:
        self._roster, self._admitted = roster, admitted
        self._recent: dict[tuple[str, str], deque[float]] = defaultdict(
            lambda: deque(maxlen=DRIFT_WINDOW)
        )
        self.registry = registry = CollectorRegistry()
        self.requests = Histogram(
            "polypflow_request_seconds",
            "From a request's start to its answer's end",
            ["route", "status"],
            buckets=_BUCKETS_S,
            registry=registry,
        )
        self.stream_delay = Histogram(
            "polypflow_stream_delay_seconds",
            "From a live frame's arrival to its answer",
            buckets=_BUCKETS_S,
            registry=registry,
        )
        self.frames = Counter(
            "polypflow_frames",
            "Frames, by what came of them: alert, quiet or dropped",
            ["route", "result"],
            registry=registry,
        )
        self.alerts = Counter("polypflow_alerts", "Lesions confirmed in streams", registry=registry)
        self._procedures = Gauge(
            "polypflow_procedures", "Those that are kept", ["status"], registry=registry
        )
        self._lesion_rate = Gauge(
            "polypflow_procedure_lesions_per_minute", "Over those kept", registry=registry
        )
        self._retrained = Gauge(
            "polypflow_retraining_timestamp_seconds",
            "When a run last came to a decision",
            ["task"],
            registry=registry,
        )
        self._retraining_failed = Gauge(
            "polypflow_retraining_failed", "1 if the last one did", ["task"], registry=registry
        )
        registry.register(self)

    def note_retraining(self, task: str, newest_first: Iterator[Decision]) -> None:
        for place, decision in enumerate(newest_first):
            if place == 0:
                self._retraining_failed.labels(task).set(decision.outcome == "failed")
            if decision.outcome != "failed":
                self._retrained.labels(task).set(decision.at.timestamp())
                return

    def note_features(self, bundle: Bundle, features: Features) -> None:
        for name, values in features.items():
            self._recent[bundle.name, name].extend(values)

    def note_procedures(self, queued: int, endings: Collection[Ending]) -> None:
        counts: Tally[str] = Tally(ending.status for ending in endings)
        for status in ("finished", "failed", "cancelled"):
            self._procedures.labels(status).set(counts[status])
        self._procedures.labels("queued").set(queued)
        videos = [ending for ending in endings if ending.duration_s]
        minutes = sum(ending.duration_s for ending in videos) / 60
        self._lesion_rate.set(sum(ending.lesions for ending in videos) / minutes if videos else 0)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        queues = GaugeMetricFamily("polypflow_queue_length", "Places held", labels=["queue"])
        for queue in (*TASKS, "uploads", "streams"):
            queues.add_metric([queue], self._admitted[queue])
        models = GaugeMetricFamily("polypflow_model", "1 while it serves", labels=["task", "model"])
        behind = GaugeMetricFamily(
            "polypflow_champion_unavailable", "1 while it cannot be had", labels=["task"]
        )
        drift = GaugeMetricFamily(
            "polypflow_drift",
            "The population stability index against the model's own data",
            labels=["task", "feature"],
        )
        for task in TASKS:
            behind.add_metric([task], task in self._roster.problems)
        for task, bundle in self._roster.bundles.items():
            models.add_metric([task, bundle.name], 1)
            for feature, deciles in bundle.description.reference.items():
                if len(values := self._recent[bundle.name, feature]) >= DRIFT_FROM:
                    drift.add_metric([task, feature], stability_index(deciles, values))
        yield from (queues, models, behind, drift)


class Timing:
    """Middleware."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        finally:
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.requests.labels(route, status).observe(time.perf_counter() - started)
