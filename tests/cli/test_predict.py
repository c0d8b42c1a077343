import shutil
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import torch

from polypflow.data.media.images import read_image, write_image
from polypflow.data.phantom.drawing import Polyp, draw_frame
from polypflow.data.phantom.sets import write_stills
from polypflow.detection.model import build_model
from polypflow.detection.predictor import Predictor
from polypflow.detection.recipe import Recipe
from polypflow.evaluation.boxes import box_iou
from polypflow.runtime.engines import openvino_engine, torch_engine
from polypflow.store.bundles import open_bundle

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def bundle(demo):
    return open_bundle(Path(demo.summary["bundle"]))


@pytest.fixture(scope="module")
def frame():
    polyp = Polyp(np.array([130.0, 90]), np.array([36.0, 30]), 0)
    rgb, mask = draw_frame([polyp], np.random.default_rng(5))
    x, y, width, height = cv2.boundingRect(mask)
    return rgb, np.array([[x, y, x + width, y + height]])


def overlap(answer, true_xyxy):
    return box_iou(np.array([answer["detections"][0]["box"]]), true_xyxy).item()


def test_boxes_are_in_the_pixels_of_the_input_as_given(bundle, frame, tmp_path):
    rgb, box = frame
    large = cv2.copyMakeBorder(
        cv2.resize(rgb, None, fx=4, fy=4), 40, 40, 300, 0, cv2.BORDER_CONSTANT
    )
    write_image(tmp_path / "large.jpg", large)
    predictor = Predictor(bundle)
    answer = predictor.answer(read_image(tmp_path / "large.jpg", predictor.image_size))
    assert (answer["height"], answer["width"]) == large.shape[:2]
    assert overlap(answer, 4 * box + [300, 40, 300, 40]) > 0.6


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_openvino_and_pytorch_agree(bundle, frame, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    recipe = Recipe.model_validate(bundle.description.recipe)
    rgb = cv2.resize(frame[0], (recipe.image_size,) * 2)
    ours = openvino_engine(bundle, many=False)(rgb)
    theirs = torch_engine(bundle, build_model(recipe), device)(rgb)
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.995


def test_a_folder_with_a_video_and_a_broken_file(demo, frame, tmp_path):
    rgb, box = frame
    write_image(tmp_path / "img10.png", rgb)
    (tmp_path / "img2.jpg").write_bytes(b"nothing")
    with av.open(tmp_path / "clip.mp4", "w") as container:
        stream = container.add_stream("mpeg4", rate=10, width=288, height=224, bit_rate=10**6)
        for picture in [*(av.VideoFrame.from_ndarray(rgb) for _ in range(3)), None]:
            container.mux(stream.encode(picture))

    document = demo.shell.json("predict", "detection", tmp_path, expect=2)
    assert [Path(failed["file"]).name for failed in document["errors"]] == ["img2.jpg"]
    assert [answer.get("time_s") for answer in document["results"]] == [0, 0.1, 0.2, None]
    assert all(overlap(answer, box) > 0.6 for answer in document["results"])


def test_a_damaged_bundle_is_refused(demo, bundle, tmp_path):
    copy = shutil.copytree(bundle.folder, tmp_path / "bundle")
    (copy / "graph.bin").write_bytes(b"")
    assert "damaged" in demo.shell.run("predict", copy, demo.images, expect=2).stderr


def test_evaluate_leaves_out_what_the_model_saw_even_renamed_and_resized(demo, tmp_path):
    for original in [*demo.images.iterdir(), *demo.images.with_name("masks").iterdir()]:
        copy = tmp_path / original.parent.name / original.name.replace("patient", "case")
        write_image(copy, cv2.resize(read_image(original).rgb, None, fx=1.5, fy=1.5))
    document = demo.shell.json("evaluate", "detection", "--data", tmp_path)
    tested = demo.summary["counts"]["images with polyps"]
    assert document["counts"]["images with polyps"] == tested
    assert sum(map(len, document["left_out"].values())) == 360 - tested
    assert "Left out" in Path(document["report"]).read_text()


def test_evaluate_on_polyp_free_frames_alone(demo, tmp_path):
    negatives = write_stills(tmp_path / "new", patients=0, seed=9).negatives[0]
    document = demo.shell.json("evaluate", "detection", "--negatives", negatives)
    assert list(document["metrics"]) == ["frame_false_positive_rate"]
    assert document["counts"]["polyp-free frames"] == 18
