import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polypflow.detection.decoding import Detections
from polypflow.procedure.policy import Policy
from polypflow.procedure.tracking import Tracker

# A frame a letter: a sure or faint box, none, or a sure box in a frame that raises no alert.
FRAMES = {"A": (0.9, "live"), "a": (0.3, "live"), ".": (None, "live")}
FRAMES |= {"F": (0.9, "frozen"), "B": (0.9, "blurred"), "O": (0.9, "outside")}


def found(*boxes):
    """Each is x, side and score."""
    rows = np.array([(x, 100, x + side, 100 + side, score) for x, side, score in boxes], np.float32)
    return Detections(*(rows.reshape(-1, 5)[:, :4], rows.reshape(-1, 5)[:, 4]))


def alerts_on(script, step_s=0.04, **policy):
    tracker, shown = Tracker(0.5, Policy(**policy)), ""
    for index, letter in enumerate(script):
        score, state = FRAMES[letter]
        alerts = tracker.update(index * step_s, found(*[(100, 40, score)] * bool(score)), state)
        shown += "".join(str(alert.lesion) for alert in alerts) or "."
    return shown


@pytest.mark.parametrize(
    ("script", "step_s", "expected"),
    [
        ("AAAAAA", 0.04, "...111"),
        ("AAAAAAAAAAAAA", 0.011, "..........111"),
        ("AA.......", 0.04, "........."),
        ("aaaaaaaa", 0.04, "........"),
        ("AAAAaaaa", 0.04, "...11111"),
        ("AAAA....AA", 0.04, "...1....11"),
        ("AAA...AAA", 0.4, "..1...111"),
        ("AAA.......AAA", 0.4, "..1.........2"),
        ("AFFFFFFFFF", 0.04, ".........."),
        ("AAAFFFFFFFFFA", 0.4, "..11111111111"),
        ("BBBBBBOOOOOO", 0.04, "............"),
        ("AAAABBOOAA", 0.04, "...1....11"),
    ],
)
def test_alerts_need_confirming_and_survive_short_gaps(script, step_s, expected):
    assert alerts_on(script, step_s) == expected


def test_without_confirmation_the_first_box_alerts():
    assert alerts_on("..A.", confirm_s=0) == "..1."


def lesions_over(frames):
    tracker = Tracker(0.5, Policy())
    updates = (tracker.update(index / 25, found(*boxes)) for index, boxes in enumerate(frames))
    return [{alert.lesion: int(alert.box_xyxy[0]) for alert in alerts} for alerts in updates]


def test_a_small_polyp_that_moves_its_own_width_each_frame_is_followed():
    assert lesions_over([[(20 * step, 20, 0.9)] for step in range(20)])[-1] == {1: 380}


def test_two_in_view_stay_apart_and_a_jump_is_mended():
    both = [[(50, 40, 0.9), (400, 40, 0.8)]] * 6
    assert lesions_over(both)[-1] == {1: 50, 2: 400}
    first = [[(50, 40, 0.9)]] * 6
    assert lesions_over(first + [[(400, 44, 0.9)]] * 6)[-1] == {1: 400}
    assert lesions_over(first + [[(400, 150, 0.9)]] * 6)[-1] == {2: 400}
    assert sorted(lesions_over(first + [[(400, 44, 0.9)]] * 6 + both)[-1]) == [1, 2]


BOX = st.tuples(st.integers(0, 300), st.integers(0, 90), st.floats(0.2, 1))


@given(st.lists(st.tuples(st.lists(BOX, max_size=3), st.integers(1, 8)), max_size=12))
def test_each_alert_is_one_of_its_frames_boxes_and_lesions_are_numbered_in_turn(scenes):
    frames = [boxes for boxes, repeats in scenes for _ in range(repeats)]
    shown = lesions_over(frames)
    for boxes, alerts in zip(frames, shown, strict=True):
        assert set(alerts.values()) <= {x for x, _, _ in boxes}
    numbers = list(dict.fromkeys(lesion for alerts in shown for lesion in sorted(alerts)))
    assert numbers == list(range(1, len(numbers) + 1))
