import shutil

import cv2
import numpy as np
import pytest

from polypflow.data.media.images import write_image
from polypflow.data.phantom.sets import write_stills
from polypflow.data.tables import write_table
from support.commands import Shell, wait_until
from support.demo import QUICK_OPTIONS
from support.kfp_server import http_server
from support.server import started

pytestmark = [pytest.mark.slow, pytest.mark.lengthy]


def test_four_rounds_with_the_server_up(tmp_path):
    data, shell, announced = tmp_path / "data", Shell(tmp_path / "workspace"), []
    write_stills(tmp_path / "all")
    shutil.copytree(tmp_path / "all", data)
    masks = sorted((data / "polyps/masks").iterdir())

    splits = {
        f"patient{n:03}": ["train", "val", "train", "test", "train"][n % 5] for n in range(150)
    }
    write_table(tmp_path / "splits.csv", ["patient", "split"], splits.items())

    def move_masks(by, within=("train", "val", "test")):
        for mask in (one for one in masks if splits[one.name[:10]] in within):
            original = cv2.imread(str(tmp_path / "all/polyps/masks" / mask.name))
            write_image(mask, np.roll(original, by, axis=0))

    def retrain():
        options = ["--data", data / "polyps", "--negatives", data / "polyp-free", "--if-changed"]
        options += ["--patient-pattern", r"(patient\d+)", "--recipe", "demo", *QUICK_OPTIONS]
        options += ["--splits", tmp_path / "splits.csv"]
        with http_server(lambda *request: announced.append(request[3]) or (200, {})) as address:
            return shell.json("train", "detection", *options, POLYPFLOW_WEBHOOK=address)

    def served():
        images = sorted((data / "polyps/images").iterdir())[:12]
        return [server.client.post("/v1/detect", content=one.read_bytes()).json() for one in images]

    def until_served(model):
        wait_until(lambda: model in server.client.get("/readyz").text, model)

    move_masks(10, within=["train"])
    assert retrain()["champion"] == "detection:1"
    with started(shell) as server:
        first_answers = served()
        assert "model" not in retrain()

        shutil.copytree(tmp_path / "all", data, dirs_exist_ok=True)
        assert retrain()["champion"] == "detection:2"
        until_served("detection:2")
        assert served() != first_answers

        move_masks(16)
        spoilt = retrain()
        assert (spoilt["model"], spoilt["champion"]) == ("detection:3", "detection:2")
        assert "past the margin" in spoilt["decision"]["reasons"][0]

        shell.run("models", "rollback", "detection")
        until_served("detection:1")
        assert served() == first_answers
        shutil.copytree(tmp_path / "all", data, dirs_exist_ok=True)
        again = retrain()
        assert (again["champion"], "rolled back" in again["decision"]["reasons"][0]) == (
            "detection:1",
            True,
        )

    outcomes = [one["outcome"] for one in announced]
    assert outcomes == ["promoted", "skipped", "promoted", "rejected", "rejected"]
    assert "patient0" not in str(announced)
    assert len(shell.json("models", "show", "detection:2")["decisions"]) == 2
