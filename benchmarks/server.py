"""The server on loopback: requests beside FastAPI around `YOLO.predict`, a stream, and overload.

python benchmarks/server.py FOLDER --default MODEL [--parts requests stream]

The callers share the machine's cores with the server.
"""

import argparse
import asyncio
import json
import sys
import time
from contextlib import AbstractContextManager
from pathlib import Path

import aiohttp
import numpy as np
import peers
import psutil
from common import ADDRESS, POLYPFLOW, PORT, listening, memory_of
from footage import RATE, jpegs_1080p

from polypflow.serving.settings import Limits


def ours(folder: Path, model: Path) -> AbstractContextManager[psutil.Popen]:
    return listening(POLYPFLOW, "serve", "--model", model, "--port", PORT, "--workspace", folder)


async def load(jpegs: list[bytes], callers: int, seconds: float, pause_s: float = 0) -> list:
    """Each answer's status and seconds. A caller that is refused pauses, as it is told to."""
    results, deadline = [], time.perf_counter() + seconds

    async def call(session: aiohttp.ClientSession, place: int) -> None:
        await asyncio.sleep(pause_s * place / callers)
        while not results or time.perf_counter() < deadline:
            started, place = time.perf_counter(), place + 1
            async with session.post(
                f"{ADDRESS}/v1/detect", data=jpegs[place % len(jpegs)]
            ) as answer:
                await answer.read()
            results.append((answer.status, time.perf_counter() - started))
            if answer.status == 429:
                await asyncio.sleep(pause_s)

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(call(session, place) for place in range(callers)))
    return results


def rate(name: str) -> float:
    """The best of three loads, so that each server has the one that suits it."""
    asyncio.run(load(JPEGS, 4, 2))
    rates = []
    for callers in (2, 4, 16):
        started, results = time.perf_counter(), asyncio.run(load(JPEGS, callers, 5))
        assert {status for status, _ in results} == {200}
        rates.append(len(results) / (time.perf_counter() - started))
    print(f"{name}: {max(rates):.0f} requests/s ({', '.join(f'{one:.0f}' for one in rates)})")
    return max(rates)


def requests(folder: Path, default: Path) -> None:
    model = peers.yolov8n(folder)
    with ours(folder, model):
        own = rate("polypflow, YOLOv8n in int8")
    checkpoint = peers.write_checkpoint(model, folder)
    for peer in checkpoint, peers.write_export(checkpoint):
        with listening(sys.executable, peers.__file__, "serve", peer, PORT):
            print(f"  ours is {own / rate(f'FastAPI and {peer.name}'):.2f}x")


async def live(seconds: float) -> None:
    sent, delays, count = {}, [], int(seconds * RATE)
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(f"{ADDRESS}/v1/stream") as stream,
    ):

        async def send() -> None:
            started = time.perf_counter()
            for number in range(count):
                await asyncio.sleep(started + number / RATE - time.perf_counter())
                sent[number] = time.perf_counter()
                await stream.send_bytes(JPEGS[number % len(JPEGS)])

        sending = asyncio.create_task(send())
        async for message in stream:
            answer = json.loads(message.data)
            assert "alerts" in answer, answer
            delays.append(time.perf_counter() - sent[answer["frame"]])
            if answer["frame"] == count - 1:
                break
        await sending
    median, p99 = 1000 * np.percentile(delays, [50, 99])
    print(f"Stream: {len(delays) / count:.1%} answered; delay {median:.0f} ms, p99 {p99:.0f} ms")


async def overload(server: psutil.Popen) -> None:
    """Ten times as many callers as the queue has places."""
    before, peak = memory_of(server), 0
    loading = asyncio.create_task(load(JPEGS, 10 * Limits().requests, 20, pause_s=1))
    while not (await asyncio.wait([loading], timeout=4))[0]:
        peak = max(peak, await asyncio.to_thread(memory_of, server))
    for status in sorted({status for status, _ in loading.result()}):
        times = [seconds for its, seconds in loading.result() if its == status]
        median, p99 = 1000 * np.percentile(times, [50, 99])
        print(f"Overload: {len(times)} x {status}, in {median:.0f} ms, p99 {p99:.0f} ms")
    print(f"  memory {before / 1e9:.2f} GB before, and {peak / 1e9:.2f} GB at most")


def stream(folder: Path, default: Path) -> None:
    with ours(folder, default) as server:
        rate("polypflow, the default detector")
        asyncio.run(live(40))
        asyncio.run(overload(server))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--default", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", default=["requests", "stream"])
    options, JPEGS = parser.parse_args(), jpegs_1080p()
    for part in options.parts:
        {"requests": requests, "stream": stream}[part](options.folder, options.default)
