from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from polypflow.data.manifest import Sample
from polypflow.data.negatives import spread_frames, training_negatives


def frame(sequence, number, look=None, **changes):
    random = np.random.default_rng([ord(sequence), number if look is None else look])
    name = f"{sequence}/{number}.jpg"
    values = {
        "fingerprint": random.integers(-127, 128, 128, np.int8).tobytes(),
        "sequence": sequence,
        "presence": "none",
    }
    size = {"width": 8, "height": 8, "view_xyxy": (0, 0, 8, 8)}
    return Sample(source="s", name=name, file=name, content_hash=name, **size, **values | changes)


def numbers(frames):
    return [int(one.name[2:-4]) for one in frames]


def test_a_long_sequence_does_not_crowd_out_short_ones(tmp_path):
    frames = [
        frame(s, n) for s, length in zip("abc", (400, 20, 3), strict=True) for n in range(length)
    ]
    taken = training_negatives(frames, 19, tmp_path)
    assert Counter(one.sequence for one in taken) == {"a": 8, "b": 8, "c": 3}
    assert np.diff([*numbers(taken[:8]), 400]).max() <= 80


def test_near_identical_frames_are_taken_once(tmp_path):
    frozen = [frame("a", n, look=0) for n in range(10)]
    dark = [frame("b", n, fingerprint=b"") for n in range(10)]
    assert len(training_negatives([*frozen, *dark, frame("c", 0)], 15, tmp_path)) == 3


def test_frames_that_fool_a_model_come_first(tmp_path):
    def alarm(frames):
        return np.isin(numbers(frames), [7, 13, 29]).astype(float)

    taken = training_negatives([frame("a", n) for n in range(30)], 3, tmp_path, alarm)
    assert numbers(taken) == [7, 13, 29]


def test_a_video_offers_frames_from_its_whole_length():
    times = [
        one.time_s for one in spread_frames([frame("a", 0, media="video", duration_s=1800)], 4)
    ]
    assert times == [0, 450, 900, 1350]


@given(st.lists(st.integers(1, 40), min_size=1, max_size=4), st.integers(0, 200))
def test_as_many_distinct_frames_as_were_asked_for_or_exist(lengths, count):
    frames = [
        frame(s, n) for s, length in zip("abcd", lengths, strict=False) for n in range(length)
    ]
    assert len(set(spread_frames(frames, count))) == min(count, len(frames))
