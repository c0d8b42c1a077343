import numpy as np

from polypflow.data.media.writing import video_writer
from polypflow.data.pathology import with_histology
from polypflow.data.phantom.drawing import Polyp, draw_frame
from polypflow.data.request import DataRequest
from polypflow.data.snapshot import take_snapshot
from polypflow.data.splits.assignment import assign_splits
from polypflow.risk.captures import captures_of
from polypflow.risk.recipe import Recipe
from polypflow.risk.selection import select, shows_whole_view


def test_depeca_style_videos_become_captures_that_stay_with_their_lesion(tmp_path, workspace):
    random = np.random.default_rng(0)
    for kind, lesion, light in np.ndindex(3, 3, 2):
        name = (
            f"{('adenoma', 'serrated', 'hyperplastic')[kind]}/{lesion}_{('WL', 'NBI')[light]}.mp4"
        )
        with video_writer(tmp_path / "depeca" / name) as add_frame:
            for index in range(3):
                add_frame(draw_frame([Polyp.random(random)], random)[0], index / 25)
    request = DataRequest(data=[str(tmp_path / "depeca")])
    snapshot = with_histology(take_snapshot(request, workspace), request, workspace)
    samples, _ = assign_splits(snapshot.samples, workspace)

    captures = captures_of(select(samples, Recipe(captures={"per_video": 2}), workspace))
    assert len(captures) == 36
    assert all(shows_whole_view(capture.sample) for capture in captures)
    assert len({(capture.lesion_key, capture.sample.split) for capture in captures}) == 9
    assert all(c.is_premalignant != c.sample.name.startswith("hyperplastic") for c in captures)
