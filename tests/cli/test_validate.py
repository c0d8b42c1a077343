import json
import shlex
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from polypflow.cli.validate import validate
from support.labelled import BOX, save, tissue, write_boxes


@pytest.fixture
def run(workspace):
    app = typer.Typer()
    app.command()(validate)
    return lambda *words: CliRunner().invoke(
        app, [*map(str, words), "--workspace", str(workspace.root)], catch_exceptions=False
    )


def test_a_leak_is_reported_and_nothing_is_stored(run, tmp_path, workspace):
    data = write_boxes(tmp_path / "data", {"a": [BOX], "b": [BOX, BOX], "c": [BOX]})
    save(data / "images/c.jpg", tissue(0), quality=50)
    (tmp_path / "splits.csv").write_text("image,split\na,train\nb,val\nc,test")
    result = run(data, "--splits", tmp_path / "splits.csv", "--json")
    document = json.loads(result.stdout)
    assert (result.exit_code, document["images"], document["boxes"]) == (0, 3, 4)
    assert (document["errors"], document["splits"]) == ([], {"val": 1, "test": 1})
    a, c = str(data / "images/a.jpg"), str(data / "images/c.jpg")
    assert document["duplicates"] == [[a, c]]
    assert [one["file"] for one in document["warnings"] if one["code"] == "split-leak"] == [a]
    assert "split-leak" in Path(document["report"]).read_text()
    assert not Path(workspace.artifacts).exists()


def test_errors_exit_with_2_and_still_give_the_document(run, tmp_path):
    result = run(write_boxes(tmp_path / "data", {"a": [BOX], "b": [(0, 0, 900, 90)]}), "--json")
    assert result.exit_code == 2
    assert [one["code"] for one in json.loads(result.stdout)["errors"]] == ["box-outside"]


def test_the_last_line_is_a_command_to_paste(run, tmp_path, workspace):
    data = write_boxes(tmp_path / "my data", {"a": [BOX]})
    words = shlex.split(run(data).stdout.splitlines()[-1])
    assert words[1:4] == ["polypflow", "train", "detection"]
    assert words[4:] == ["--data", str(data), "--workspace", str(workspace.root)]
