import numpy as np
import pytest

from polypflow.data.manifest import Lesion, Sample
from polypflow.localization import maps, refinement
from polypflow.localization.canvas import placed
from polypflow.localization.clips import bags_of, clips_of, sample_clips
from polypflow.localization.evaluation import tool_notes
from polypflow.localization.metrics import Mark, frame_metrics
from polypflow.localization.predictor import Located
from polypflow.localization.recipe import Clips


def bump(x, y, height=1.0, size=224):
    rows, columns = np.indices((size, size))
    return (height * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 50)).astype(np.float32)


def square(x1, y1, x2, y2, size=10):
    mask = np.zeros((size, size), bool)
    mask[y1:y2, x1:x2] = True
    return mask


def test_the_score_map_worked_by_hand():
    # exp(A / 0.5) is 1 and 9; sigmoid(A) is 1/2 and 3/4.
    assert maps.score_maps(np.array([[[0, np.log(3)]]])).ravel() == pytest.approx([0.05, 0.675])


def test_five_views_are_the_144_px_corners_mapped_back():
    frames, seen = np.zeros((1, 224, 224, 3), np.uint8), []
    frames[0, 20:30, 190:200] = 255

    def maps_of(views):
        seen.append(maps.box_of(views[0, ..., 0] > 127))
        return views[..., 0].astype(np.float32) / 255

    fused = maps.fuse_five_views(frames, np.full((1, 224, 224), 0.25, np.float32), maps_of)
    assert [bool(box.any()) for box in seen] == [False, True, False, False]
    assert seen[1] == pytest.approx(np.array([110, 20, 120, 30]) * 224 / 144, abs=1)
    assert maps.box_of(fused[0] > 0.5).tolist() == [190, 20, 200, 30]
    assert fused.min() == 0.25


def test_the_seed_frame_and_its_five_points():
    peaks = [(50, 60), (150, 60), (200, 200), (30, 180), (100, 120)]
    seed = sum(bump(x, y, 1 - 0.1 * place) for place, (x, y) in enumerate(peaks))
    assert maps.seed_frame(np.stack([seed / 2, seed, seed / 3])) == 1
    assert maps.candidate_points(seed) * 224 - 0.5 == pytest.approx(np.array(peaks), abs=0.01)


def test_points_keep_16_px_apart():
    points = maps.candidate_points(bump(100, 100)) * 224
    gaps = np.linalg.norm(points[:, None] - points, axis=2)[np.triu_indices(5, 1)]
    assert 16 <= gaps.min() < 17


def test_the_map_only_mask_is_the_part_with_the_peak():
    activation = np.array([[-9, 3, 4, 1, 3, -9]], np.float32)
    assert maps.activation_mask(activation, 0.5).tolist() == [
        [False, True, True, False, False, False]
    ]


def test_a_tracks_score_is_the_map_in_its_boxes_and_an_empty_frame_is_zero():
    corners = square(0, 0, 1, 1) | square(1, 1, 2, 2)
    heat = np.zeros((2, 10, 10))
    heat[:, :2, :2] = [[1, 2], [3, 6]]
    assert refinement.track_score(np.stack([corners, square(0, 0, 0, 0)]), heat) == 1.5


@pytest.mark.parametrize(("scores", "chosen"), [([1, 1.2, 0], 0), ([1, 1.21, 1.3], 2), ([0, 0], 0)])
def test_the_first_track_stays_unless_beaten_by_a_fifth(scores, chosen):
    assert refinement.chosen_track(scores) == chosen


@pytest.mark.parametrize(("inside", "expected"), [(0.75, True), (0.76, False), (0.4, True)])
def test_the_fallback_is_for_empty_and_unsure_masks(inside, expected):
    assert refinement.needs_fallback(np.array([-20, np.log(inside / (1 - inside))])) == expected


def test_an_unsure_frame_is_prompted_at_its_own_peak():
    class Scripted:
        def propagate(self, frame_at, count, seed, points_xy):
            tracks = np.full((5, count, 32, 32), -9, np.float32)
            tracks[0, 0, :8, :8] = 9
            return tracks

        def from_point(self, frame, point_xy):
            x, y = (point_xy * 32).astype(int)
            return np.where(square(x, y, x + 1, y + 1, 32), 9, -9).astype(np.float32)

    masks = refinement.masks_by_tracks(
        Scripted(), int, np.stack([bump(4, 4, 1, 32), bump(20, 9, 0.5, 32)])
    )
    assert [maps.box_of(mask).tolist() for mask in masks] == [[0, 0, 8, 8], [20, 9, 21, 10]]


def test_the_view_keeps_its_shape_and_is_centred_or_placed_at_random():
    white, view = np.full((2, 64, 64, 3), 255, np.uint8), (0, 0, 200, 100)
    assert maps.box_of(placed(white, view, 100)[0][1, ..., 0] > 0).tolist() == [0, 25, 100, 75]
    random = np.random.default_rng(0)
    boxes = np.array(
        [maps.box_of(placed(white, view, 100, random)[0][1, ..., 0] > 0) for _ in range(40)]
    )
    widths = boxes[:, 2] - boxes[:, 0]
    assert 90 <= widths.min() < widths.max() <= 100
    assert np.ptp(boxes[:, 1]) > 30


def frame(file="a", **changes):
    size = {"width": 10, "height": 10, "view_xyxy": (0, 0, 10, 10)}
    return Sample(
        source="s",
        name=file,
        file=file,
        content_hash=file,
        **size,
        **{"presence": "polyp"} | changes,
    )


def test_clips_are_consecutive_and_never_mix_videos():
    frames = [
        frame(file, media="video", frame=n)
        for file, count in (("a", 65), ("b", 10))
        for n in range(count)
    ]
    assert [len(clip) for clip in clips_of(frames, 30)] == [30, 30, 5, 10]
    assert [len(clip) for clip in clips_of(frames[:4] + frames[6:9], 30)] == [4, 3]
    assert [len(bag) for bag in bags_of(frames)] == [65, 10]
    assert [one.frame for one in sample_clips(frames[:65], Clips(length=5, max_per_video=2))] == [
        *range(15, 20),
        *range(45, 50),
    ]


def test_stills_are_clips_of_one_unless_they_have_times():
    assert len(clips_of([frame(str(n), sequence="q") for n in range(4)], 30)) == 4
    assert len(clips_of([frame(str(n), sequence="q", time_s=n / 25) for n in range(4)], 30)) == 1


def test_corloc_and_dice_worked_by_hand():
    lesion = Lesion((0, 0, 5, 4), (0.5, 0.5, 4.5, 0.5, 4.5, 3.5, 0.5, 3.5))
    frames = [frame(str(n), lesions=(lesion,)) for n in range(4)] + [frame("free", presence="none")]
    masks = [square(0, 0, 5, 4), square(0, 0, 3, 4), square(0, 0, 5, 2), None, square(0, 0, 2, 2)]
    marks = [
        Mark.of(f, None if m is None else Located(m, f.view_xyxy))
        for f, m in zip(frames, masks, strict=True)
    ]
    figures = {name: one.value for name, one in frame_metrics(frames, marks).items()}
    assert [figures[f"corloc{level}"] for level in (30, 50, 70)] == [0.75, 0.5, 0.25]
    assert figures["dice"] == pytest.approx((1 + 24 / 32 + 20 / 30 + 0) / 4)
    assert figures["frame_false_positive_rate"] == 1
    assert "corloc50_small" not in figures


def test_masks_that_only_positive_videos_draw_are_called_out():
    frames = [
        frame(group="a"),
        frame(group="a", presence="none"),
        frame(group="b", presence="none"),
    ]
    assert "learned a tool" in tool_notes(frames, [True, True, False])[0]
    assert tool_notes(frames, [True, True, True]) == tool_notes(frames[:2], [True, True]) == []
