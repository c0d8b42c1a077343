import base64
import csv
import re
from dataclasses import replace

import cv2
import numpy as np

from polypflow.data.findings import Finding
from polypflow.reports.validation import FINDINGS_A_KIND, write_validation_report
from support.labelled import BOX, save, snapshot_of, tissue, write_boxes

SLIVER = (60, 60, 150, 61)


def pictures(page):
    encoded = re.findall(r'src="data:image/jpeg;base64,([^"]+)"', page.read_text())
    return [cv2.imdecode(np.frombuffer(base64.b64decode(one), np.uint8), 1) for one in encoded]


def rows(page):
    with page.with_suffix(".csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_pictures_are_bounded_but_every_finding_is_listed(tmp_path, workspace):
    data = write_boxes(tmp_path / "data", {f"n{n}": [BOX, SLIVER] for n in range(12)})
    save(data / "images/n1.jpg", tissue(0))
    page = write_validation_report(snapshot_of(workspace, data), tmp_path / "report.html")
    codes = [row["code"] for row in rows(page)]
    assert (codes.count("box-sliver"), codes.count("duplicate")) == (12, 2)
    assert len(pictures(page)) == FINDINGS_A_KIND + 2


def test_a_picture_leaves_out_the_side_panel(tmp_path, workspace):
    rgb = tissue(0)
    rgb[:, :50] = 0
    rgb[5:25, 5:35] = 255  # where a name would be
    save(tmp_path / "data/images/a.jpg", rgb, quality=95)
    snapshot = snapshot_of(workspace, write_boxes(tmp_path / "data", {"a": [BOX, SLIVER]}))
    (picture,) = pictures(write_validation_report(snapshot, tmp_path / "report.html"))
    assert picture.min(axis=2).max() < 220


def test_names_stay_text(tmp_path, workspace):
    snapshot = snapshot_of(workspace, write_boxes(tmp_path / "data", {"<b>a": [BOX, SLIVER]}))
    findings = [*snapshot.findings, Finding("orphan-label", "=1+1", " @A1 <i>", "left out")]
    page = write_validation_report(replace(snapshot, findings=findings), tmp_path / "report.html")
    assert "&lt;b&gt;a" in page.read_text() and "<i>" not in page.read_text()
    (orphan,) = [row for row in rows(page) if row["code"] == "orphan-label"]
    assert (orphan["file"], orphan["message"]) == ("'=1+1", "' @A1 <i>")
