import cv2
import numpy as np
from sklearn.datasets import load_sample_image

from polypflow.data.field_of_view import picture_view
from polypflow.data.media.images import Picture, read_image
from polypflow.data.media.video import iter_frames
from polypflow.data.phantom.drawing import draw_frame
from polypflow.procedure.screening import Appearance, Screen
from support.videos import write_video


def states_of(pictures, **options):
    screen = Screen(**options)
    return [
        screen.state_of(index / 25, Appearance.of(one, picture_view(one)))
        for index, one in enumerate(pictures)
    ]


def tissue(seed):
    return draw_frame([], np.random.default_rng(seed))[0]


def test_a_freeze_is_found_through_the_codecs_noise(tmp_path):
    video = write_video(tmp_path / "a.mp4", [tissue(1), *[tissue(2)] * 45, tissue(3)])
    states = states_of(frame.picture for frame in iter_frames(video))
    assert states == ["live", "live", *["frozen"] * 44, "live"]


def test_blur_and_darkness_are_not_live():
    frames = [cv2.GaussianBlur(tissue(1), (0, 0), 5), np.zeros((224, 288, 3), np.uint8)]
    assert states_of(map(Picture.whole, frames)) == ["blurred", "blurred"]


def test_a_photograph_is_outside_and_so_is_the_half_second_after_it():
    frames = [*map(Picture.whole, [load_sample_image("china.jpg"), *map(tissue, range(14))])]
    assert states_of(frames) == ["outside"] * 13 + ["live"] * 2
    assert set(states_of(frames, check_outside=False)) == {"live"}


def test_real_polyps_are_hardly_ever_screened_out(real_data):
    files = sorted((real_data / "Kvasir-SEG/images").iterdir())[::4]
    states = [states_of([read_image(file, 320)])[0] for file in files]
    assert states.count("live") >= 0.99 * len(states)
