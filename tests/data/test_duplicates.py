import cv2
import numpy as np
import pytest

from polypflow.data import duplicates
from polypflow.data.duplicates import (
    are_alike,
    find_duplicates,
    find_matches,
    picture_fingerprint,
)
from polypflow.data.field_of_view import picture_view
from polypflow.data.media.images import Picture, decode_image, read_image
from support.scenes import jpeg, screen, tissue


def of_pixels(rgb):
    picture = Picture.whole(rgb)
    return picture_fingerprint(picture, picture_view(picture))


def of_file(path):
    picture = read_image(path, 128)
    return picture_fingerprint(picture, picture_view(picture))


def noisy_pairs(count, noise):
    """2 * count fingerprints, of which i and i + count are alike."""
    random = np.random.default_rng(0)
    first = random.normal(0, 30, (count, 128))
    both = np.vstack([first, first + random.normal(0, noise, first.shape)])
    return [row.tobytes() for row in both.clip(-127, 127).astype(np.int8)]


@pytest.mark.parametrize("size_wh", [(520, 300), (260, 150), (640, 640), (1000, 300)])
def test_copies_survive_stretching_and_recompression(size_wh):
    original = screen(tissue(0))
    copy = decode_image(jpeg(cv2.resize(original, size_wh), quality=50), "a", 128).rgb
    assert are_alike(of_pixels(original), of_pixels(copy))
    assert not are_alike(of_pixels(screen(tissue(1))), of_pixels(copy))


def with_overlays(rgb):
    rgb[180:, :300], rgb[120:145, 220:420] = 0, (0, 0, 255)
    return rgb


def test_shared_overlays_link_nothing():
    prints = [of_pixels(with_overlays(screen(tissue(seed) // 2 + 60))) for seed in range(30)]
    assert all(prints)
    assert find_duplicates(prints) == []


@pytest.mark.parametrize(
    "field",
    [tissue(0) // 12, np.full((280, 320, 3), (230, 110, 20), np.uint8)],
    ids=["dark", "flat"],
)
def test_dark_and_featureless_pictures_link_nothing(field):
    assert of_pixels(with_overlays(screen(field))) == b""
    assert not are_alike(b"", b"")
    assert find_duplicates([b"", b""]) == []
    assert not find_matches([b""], [b""]).any()


def test_groups_and_matches():
    a, b, c, a2, b2, _ = noisy_pairs(3, noise=8)
    assert find_duplicates([a, b"", b, c, a2, b"", b2, a]) == [[0, 4, 7], [2, 6]]
    assert find_duplicates([a]) == find_duplicates([]) == []
    assert find_matches([a2, b"", c, b, a2], [b, a, b""]).tolist() == [1, 0, 0, 1, 1]


def test_thousands_are_searched_with_a_bounded_number_of_comparisons(monkeypatch):
    compared = []
    alike_pairs = duplicates._alike_pairs

    def counting(vectors, signs, first, second):
        compared.append(len(first))
        return alike_pairs(vectors, signs, first, second)

    monkeypatch.setattr(duplicates, "_alike_pairs", counting)
    prints = noisy_pairs(3000, noise=10)
    frozen = [prints[0][:-2] + number.to_bytes(2) for number in range(4000)]
    groups = find_duplicates(prints + frozen)
    assert groups == [[0, 3000, *range(6000, 10000)], *([i, i + 3000] for i in range(1, 3000))]
    assert sum(compared) < 200 * 10000
    assert find_matches(prints[3000:], prints[:1500]).tolist() == [True] * 1500 + [False] * 1500


def test_the_known_kvasir_pairs(real_data):
    names = [
        *("cju772304yw5t0818vbw8kkjf", "cju76lsehyia10987u54vn8rb"),
        *("cju77k828z46w0871r0avuoo9", "cju30bmab08bi0835mvlr6e0r"),
        *("cju886ryxnsl50801r93jai7q", "cju8amfdtqi4x09871tygrgqe"),
    ]
    prints = [of_file(real_data / f"Kvasir-SEG/images/{name}.jpg") for name in names]
    assert find_duplicates(prints) == [[0, 1], [2, 3], [4, 5]]


def test_every_roboflow_copy_of_clinicdb(real_data):
    copies = list(map(of_file, real_data.glob("format-samples/roboflow-yolo-seg/valid/images/*")))
    originals = list(map(of_file, real_data.glob("CVC-ClinicDB/Original/*")))
    others = list(map(of_file, sorted(real_data.glob("Kvasir-SEG/images/*"))[:300]))
    assert find_matches(copies, originals).sum() == 58
    assert not find_matches(copies, others).any()
