import cv2
import numpy as np
import pytest
import torch

from polypflow.data.phantom.drawing import Polyp, draw_frame
from polypflow.errors import InputError
from polypflow.localization.refinement import sharpened
from polypflow.localization.sam_weights import read_sam_weights
from polypflow.localization.segmenter import Segmenter
from polypflow.runtime.backbones import Normalise, dinov2
from polypflow.store.weights import from_hub

pytestmark = pytest.mark.slow

REPOSITORY, SIZE = "facebook/sam2.1-hiera-tiny", 256


@pytest.fixture(scope="module")
def segmenter():
    return Segmenter(from_hub(REPOSITORY), SIZE, mixed_precision=False)


@pytest.fixture(scope="module")
def clip():
    """A polyp that drifts across, its masks, and its centre in the second frame."""
    random = np.random.default_rng(0)
    polyps = [
        Polyp(np.array([80.0 + 12 * step, 120]), np.array([36.0, 30]), 0) for step in range(4)
    ]
    frames, masks = zip(*(draw_frame([polyp], random, scene=3) for polyp in polyps), strict=True)
    frames, masks = (
        np.stack([cv2.resize(one, (SIZE, SIZE)) for one in kind]) for kind in (frames, masks)
    )
    return frames, masks > 127, np.argwhere(masks[1]).mean(axis=0)[::-1] / SIZE


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def test_tracks_run_both_ways_and_each_frame_is_asked_for_by_number(segmenter, clip):
    frames, masks, centre = clip
    encoded = [segmenter.encode(rgb) for rgb in frames]
    points = np.array([centre, [0.8, 0.2], centre + 0.004])
    tracks = segmenter.propagate(encoded.__getitem__, 4, 1, points)
    assert all(
        iou(cv2.resize(logits, (SIZE, SIZE)) > 0, mask) > 0.8
        for logits, mask in zip(tracks[0], masks, strict=True)
    )
    assert np.array_equal(tracks[0], tracks[2])
    alone = segmenter.propagate(encoded.__getitem__, 4, 1, points[1:2])
    assert np.allclose(tracks[1], alone[0], atol=0.05)


def test_our_weight_loading_and_tracking_agree_with_transformers(segmenter, clip):
    from transformers import Sam2VideoConfig, Sam2VideoInferenceSession, Sam2VideoModel

    frames, _, centre = clip
    config = Sam2VideoConfig.from_pretrained(REPOSITORY)
    config.image_size = config.prompt_encoder_config.image_size = SIZE
    config.vision_config.backbone_feature_sizes = [[SIZE // stride] * 2 for stride in (4, 8, 16)]
    config.memory_attention_rope_feat_sizes = [SIZE // 16] * 2
    theirs = Sam2VideoModel.from_pretrained(REPOSITORY, config=config).eval()
    session = Sam2VideoInferenceSession(
        Normalise()(torch.from_numpy(frames[1:])), SIZE, SIZE, dtype=torch.float32
    )
    prompt = {
        "point_coords": torch.tensor(centre * SIZE).float()[None, None, None],
        "point_labels": torch.ones(1, 1, 1).int(),
    }
    session.add_point_inputs(session.obj_id_to_idx(1), 0, prompt)
    session.obj_with_new_inputs = [1]
    expected = [theirs(session, frame_idx=index).pred_masks[0, 0].numpy() for index in range(3)]

    ours = segmenter.propagate(
        lambda index: segmenter.encode(frames[1 + index]), 3, 0, centre[None]
    )
    assert np.allclose(ours[0], expected, atol=0.1)


def test_metas_and_medsam2s_layout_loads_to_the_same_weights(segmenter, tmp_path):
    torch.save({"model": segmenter.model.state_dict()}, tmp_path / "MedSAM2_latest.pt")
    theirs, ours = (
        read_sam_weights(tmp_path / "MedSAM2_latest.pt"),
        read_sam_weights(from_hub(REPOSITORY)),
    )
    assert len(ours) == 471
    assert all(torch.equal(ours[key], theirs[key]) for key in theirs)
    torch.save({"model": {"weight": torch.zeros(1)}}, tmp_path / "other.pt")
    with pytest.raises(InputError, match=r"not SAM 2\.1 Hiera-tiny"):
        Segmenter(tmp_path / "other.pt", SIZE)


def test_a_rough_mask_is_sharpened(segmenter, clip):
    frames, masks, _ = clip
    rough = np.roll(cv2.dilate(masks[0].astype(np.uint8), np.ones((11, 11))), 3, axis=0) > 0
    assert (
        iou(sharpened(segmenter, segmenter.encode(frames[0]), rough), masks[0])
        > iou(rough, masks[0]) + 0.1
    )


def test_our_dinov2_agrees_with_transformers(clip):
    from transformers import Dinov2Model

    pixels = Normalise()(torch.from_numpy(clip[0][:1, :224, :224]))
    with torch.no_grad():
        theirs = Dinov2Model.from_pretrained("facebook/dinov2-small")(pixels).last_hidden_state
        ours = dinov2(
            "facebook/dinov2-small", 224, from_hub("facebook/dinov2-small")
        ).forward_features(pixels)
    assert torch.cosine_similarity(ours, theirs, dim=2).mean() > 0.98
