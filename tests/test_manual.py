"""The manual's commands exist, its first page runs as written, and its links lead somewhere."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from polypflow.cli.main import app
from support.commands import Shell
from support.manual import PAGES, commands_of
from support.programs import ROOT
from support.server import started

BRIEFLY = "--set training.steps=80 --set training.validations=1 --set image_size=96"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_options_and_links_exist(page):
    text = page.read_text()
    quoted = re.findall(r"`(polypflow [^`]+)`", text)
    for line in [*quoted, *(one for one in commands_of(page) if one.startswith("polypflow "))]:
        command, words = get_command(app), line.split()[1:]
        while words and not words[0].startswith("-") and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for one in command.params for name in (*one.opts, *one.secondary_opts)}
        assert set(re.findall(r"--[\w-]+", line)) <= {*known, "--help"}, line

    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", text):
        path, _, anchor = target.partition("#")
        file = page.parent / path if path else page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.+)", file.read_text().lower(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in titles}, (
                target
            )


def test_the_readme_takes_its_commands_from_the_first_page():
    own = {one for one in commands_of(ROOT / "README.md") if one.startswith(("polypflow", "curl"))}
    assert own
    assert own <= set(commands_of(ROOT / "docs/getting-started.md"))


@pytest.mark.slow
@pytest.mark.lengthy
def test_getting_started(real_data, tmp_path):
    for name in ("Kvasir-SEG", "CVC-ClinicDB"):
        (tmp_path / name).symlink_to(real_data / name)
    (tmp_path / "polyp-free-frames").symlink_to(real_data / "PolypGen/sequenceData/negativeOnly")
    shutil.copy(min((real_data / "Kvasir-SEG/images").iterdir()), tmp_path / "some.jpg")
    shutil.copy(next(real_data.glob("LDPolypVideo-sample/*.mp4")), tmp_path / "procedure.mp4")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

    def run(line):
        words = shlex.split(line.replace("--minutes 10", BRIEFLY))
        return subprocess.check_output(
            words, cwd=tmp_path, env=os.environ | {"PATH": path}, text=True
        )

    lines = commands_of(ROOT / "docs/getting-started.md")
    serving = lines.index("polypflow serve")
    printed = "".join(map(run, lines[:serving]))
    assert all(part in printed for part in ("box-sliver", "detection:1 (champion)", "report.html"))
    with started(Shell(tmp_path / "polypflow-workspace")) as server:
        answer = run(lines[serving + 1].replace(":8000", f":{server.client.base_url.port}"))
    assert json.loads(answer)["model"] == "detection:1"
    assert "Tested on 612 images" in "".join(map(run, lines[serving + 2 :]))
