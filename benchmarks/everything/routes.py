"""The server's routes, to one caller who waits for each answer. Memory is the whole server's."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import cv2
import httpx
from common import ADDRESS, POLYPFLOW, PORT, Finished, listening, memory_of, seconds_of
from everything.inputs import Inputs, playing
from everything.table import row
from websockets.sync.client import connect


def routes(inputs: Inputs) -> None:
    started = time.perf_counter()
    with (
        listening(POLYPFLOW, "serve", "--port", PORT, "--workspace", inputs.workspace()) as server,
        httpx.Client(base_url=ADDRESS, timeout=600) as client,
    ):
        print(f"| `serve` | three models | {time.perf_counter() - started:.3g} s | | | | |")

        def timed(call: Callable[[], object], times: int = 1) -> Finished:
            seconds = statistics.median(seconds_of(call) for _ in range(times))
            return Finished({}, seconds, memory_of(server) / 1e9)

        def ask(method: str, path: str, **parts: object) -> httpx.Response:
            return client.request(method, path, **parts).raise_for_status()

        def jpeg(scale: int) -> bytes:
            bgr = cv2.resize(cv2.imread(inputs.images(60)[0]), None, fx=scale**0.5, fy=scale**0.5)
            return cv2.imencode(".jpg", bgr)[1].tobytes()

        def detect(scale: int) -> Finished:
            return timed(partial(ask, "POST", "/v1/detect", content=jpeg(scale)), 51)

        def risk(scale: int) -> Finished:
            files = [("file", one.read_bytes()) for one in inputs.images(60)[: 6 * scale]]
            boxes = str([[100, 100, 300, 300]] * len(files))
            return timed(partial(ask, "POST", "/v1/risk", files=files, data={"boxes": boxes}), 3)

        def localize(scale: int) -> Finished:
            clip = inputs.video(10 * scale).read_bytes()
            return timed(partial(ask, "POST", "/v1/localize?quick=true", content=clip), 3)

        def procedure(scale: int) -> Finished:
            def run(video: bytes) -> None:
                path = ask("POST", "/v1/procedures", content=video).headers["location"]
                while (status := ask("GET", path).json()["status"]) in ("waiting", "running"):
                    time.sleep(0.2)
                assert status == "finished", status

            return timed(partial(run, inputs.video(150 * scale).read_bytes()))

        def stream(scale: int) -> Finished:
            content = jpeg(scale)
            with connect(f"ws://127.0.0.1:{PORT}/v1/stream", compression=None) as socket:
                return timed(lambda: (socket.send(content), socket.recv()), 51)

        def network(task: str, calls: int) -> Callable[[object], float]:
            return lambda _: inputs.network(task, calls)

        row("POST /v1/detect", "0.3 megapixels", detect, "the network", network("detection", 1))
        row("/v1/stream", "0.3 megapixels", stream, "the network", network("detection", 1))
        row("POST /v1/risk", "6 images", risk, "the network", network("risk", 60))
        row(
            "POST /v1/localize?quick",
            "10 frames",
            localize,
            "the network",
            network("localization", 100),
        )
        row(
            "POST /v1/procedures",
            "6 s, to its end",
            procedure,
            "decoding and the detector",
            lambda _: playing(inputs.video(1500)) + inputs.network("detection", 1500),
        )

        job = f"/v1/procedures/{ask('GET', '/v1/procedures').json()['procedures'][0]['id']}"
        verdict = {"json": {"decision": "confirmed"}}
        others = [("GET", path, {}) for path in ("/", "/docs", "/healthz", "/readyz", "/metrics")]
        others += [("GET", path, {}) for path in ("/v1/models", "/v1/procedures", job)]
        others += [("PUT", f"{job}/lesions/1/verdict", verdict)]
        others += [("DELETE", path, {}) for path in (f"{job}/lesions/1/verdict", job)]
        times = {
            f"{method} {path}".replace(job, "/v1/procedures/ID"): timed(
                partial(ask, method, path, **parts), 1 if method == "DELETE" else 11
            ).seconds
            for method, path, parts in others
        }
        span = f"{1000 * min(times.values()):.1f} to {1000 * max(times.values()):.1f} ms"
        print(f"| the other routes; slowest `{max(times, key=times.get)}` | | {span} | | | | |")
