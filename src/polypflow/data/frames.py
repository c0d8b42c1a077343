"""The pictures of a manifest's samples, in order, from stills and videos alike."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from polypflow.data.images import Picture, read_image
from polypflow.data.manifest import Sample


def load_pictures(
    samples: Sequence[Sample], min_side: int | None, cache: Path | None = None
) -> Iterator[Picture]:
    with ThreadPoolExecutor(4) as pool:
        ahead: deque[Future[Picture]] = deque()
        for sample in samples:
            ahead.append(pool.submit(read_image, Path(sample.file), min_side))
            if len(ahead) > 8:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
