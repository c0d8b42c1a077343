"""Near-duplicate pictures, found without comparing all pairs.

A fingerprint is the coarse cosine spectrum of the middle of the field of view, so size, shape,
borders and brightness do not enter it. Two pictures are alike when their spectra correlate.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from polypflow.data.field_of_view import crop_view
from polypflow.data.manifest import Box
from polypflow.data.media.images import Picture

MIN_CORRELATION = 0.8

_LENGTH = 128
_SIDE = 32
_MARGIN = 0.12  # of the view, on each side: corners, text and insets are the same for all patients
_MIN_BRIGHTNESS = 20
_MIN_DETAIL = 0.5  # grey levels; frames with the lens on the wall stay below it
_TISSUE_CONTRAST = 8
_RADIUS = np.hypot(*np.indices((_SIDE, _SIDE))).ravel()
_BAND = np.argsort(_RADIUS, kind="stable")[6 : 6 + _LENGTH]  # the very lowest are only lighting
_ORDERINGS = 96
_NEIGHBOURS = 2


def picture_fingerprint(picture: Picture, view_xyxy: Box) -> bytes:
    """Empty where the picture is dark or featureless. The view is in the original's pixels."""
    x1, y1, x2, y2 = view_xyxy
    dx, dy = _MARGIN * (x2 - x1), _MARGIN * (y2 - y1)
    middle = crop_view(picture, (x1 + dx, y1 + dy, x2 - dx, y2 - dy), 2 * _SIDE)
    grey = cv2.resize(cv2.cvtColor(middle, cv2.COLOR_RGB2GRAY).astype(np.float32), (_SIDE, _SIDE))
    # Medians, so that a banner or an inset does not pass for detail.
    if (
        np.median(grey) < _MIN_BRIGHTNESS
        or np.median(np.abs(grey - _blur(grey, 0.7))) < _MIN_DETAIL
    ):
        return b""
    # Tissue counts most. The hard edges of insets and banners, which patients share, are muted.
    texture = grey - _blur(grey, 2)
    texture /= _blur(texture**2, 1.5) + _TISSUE_CONTRAST**2
    spectrum = cv2.dct(texture).ravel()[_BAND] * np.sqrt(_RADIUS[_BAND])
    return np.rint(spectrum * (127 / np.abs(spectrum).max())).astype(np.int8).tobytes()


def are_alike(a: bytes, b: bytes) -> bool:
    if not (a and b):
        return False
    first, second = _unit_vectors([a, b])
    return bool(first @ second >= MIN_CORRELATION)


def find_duplicates(fingerprints: Sequence[bytes]) -> list[list[int]]:
    """Groups of two or more indices that a chain of alike pictures links, in order."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    distinct = _distinct(fingerprints)
    if not distinct:
        return []
    vectors = _unit_vectors(distinct)
    signs = _signs(vectors)
    labels = np.arange(len(distinct))
    for keys in _sort_keys(vectors):
        order = np.argsort(keys)
        first = np.concatenate([order[:-gap] for gap in range(1, _NEIGHBOURS + 1)])
        second = np.concatenate([order[gap:] for gap in range(1, _NEIGHBOURS + 1)])
        apart = labels[first] != labels[second]
        first, second = _alike_pairs(vectors, signs, first[apart], second[apart])
        if first.size:
            links = (np.ones(first.size, bool), (labels[first], labels[second]))
            graph = coo_array(links, shape=(len(labels), len(labels)))
            labels = connected_components(graph, directed=False)[1][labels]
    label_of = dict(zip(distinct, labels.tolist(), strict=True))
    groups: dict[int, list[int]] = {}
    for index, one in enumerate(fingerprints):
        if one:
            groups.setdefault(label_of[one], []).append(index)
    return [group for group in groups.values() if len(group) > 1]


def find_matches(queries: Sequence[bytes], known: Sequence[bytes]) -> np.ndarray:
    """(len(queries),) bool: whether each is alike to any that is known."""
    asked, stock = _distinct(queries), _distinct(known)
    if not (asked and stock):
        return np.zeros(len(queries), bool)
    vectors = _unit_vectors(stock + asked)
    signs = _signs(vectors)
    matched = np.zeros(len(vectors), bool)
    for keys in _sort_keys(vectors):
        order = np.argsort(keys[: len(stock)])
        pending = len(stock) + np.flatnonzero(~matched[len(stock) :])
        places = np.searchsorted(keys[order], keys[pending])
        for gap in range(-_NEIGHBOURS, _NEIGHBOURS):
            neighbours = order.take(places + gap, mode="clip")
            matched[_alike_pairs(vectors, signs, pending, neighbours)[0]] = True
    found = {one for one, hit in zip(asked, matched[len(stock) :], strict=True) if hit}
    return np.array([one in found for one in queries])


def _blur(grey: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(grey, (0, 0), sigma)


def _distinct(fingerprints: Sequence[bytes]) -> list[bytes]:
    """Sorted, so that the order in which files were listed cannot change a result."""
    return sorted(set(fingerprints) - {b""})


def _unit_vectors(fingerprints: Sequence[bytes]) -> np.ndarray:
    """(N, _LENGTH) float32."""
    vectors = np.frombuffer(b"".join(fingerprints), np.int8).reshape(len(fingerprints), _LENGTH)
    floats = vectors.astype(np.float32)
    floats /= np.linalg.norm(floats, axis=1, keepdims=True)
    return floats


def _signs(vectors: np.ndarray) -> np.ndarray:
    """(2, N) uint64: one bit a coefficient."""
    return np.ascontiguousarray(np.packbits(vectors > 0, axis=1).view(np.uint64).T)


def _sort_keys(vectors: np.ndarray) -> Iterator[np.ndarray]:
    """(N,) keys from random choices of signs. Under some of them, alike pictures sort together.

    Comparing only neighbours in each order bounds the work however many pictures are alike.
    """
    positive = np.ascontiguousarray(vectors.T > 0)
    random = np.random.default_rng(0)
    for _ in range(_ORDERINGS):
        keys = np.zeros(len(vectors), np.uint32)
        for coefficient in random.permutation(_LENGTH)[:32]:
            keys <<= 1
            keys |= positive[coefficient]
        yield keys


def _alike_pairs(
    vectors: np.ndarray, signs: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Those of the (M,) index pairs that are alike. Counting unequal signs rules out most."""
    unequal = sum(np.bitwise_count(word[first] ^ word[second]) for word in signs)
    close = unequal <= _LENGTH // 3
    first, second = first[close], second[close]
    alike = np.einsum("ij,ij->i", vectors[first], vectors[second]) >= MIN_CORRELATION
    return first[alike], second[alike]
