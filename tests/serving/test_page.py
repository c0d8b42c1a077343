import shutil

import pytest
from playwright.sync_api import expect

from polypflow.data.manifest import read_manifest
from support.browser import browser_page
from support.demo import QUICK

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)

DROP = """bytes => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], "<b>Nordmann</b>"));
  document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


def test_a_video_is_reviewed_by_keyboard_and_the_verdicts_train(server, client, withdrawal):
    with browser_page(client.base_url) as page:
        with page.expect_file_chooser() as chooser:
            expect(page.locator("#models")).to_contain_text("detection:2")
            page.keyboard.press("o")
        chooser.value.set_files(withdrawal)
        expect(page.locator("#headline")).to_contain_text("2 lesions")
        expect(page.locator("#boxes div")).to_have_text("1")
        page.keyboard.press("c")
        page.keyboard.press("j")
        expect(page.locator("#boxes div")).to_have_text("2")
        assert 5 < page.evaluate("document.querySelector('video').currentTime") < 6
        # The second polyp's centre goes from 58% to 69% of the view's width.
        box, frame = (page.locator(one).bounding_box() for one in ("#boxes div", "#video"))
        assert 0.55 < (box["x"] + box["width"] / 2 - frame["x"]) / frame["width"] < 0.72
        page.keyboard.press("r")
        expect(page.get_by_role("button", pressed=True)).to_have_text(["Confirm", "Reject"])
        page.keyboard.press("p")
        expect(page.locator("#clock")).to_have_text("0:07.0 / 0:07.0")
        expect(page.locator("#boxes div")).to_have_count(0)

        page.reload()
        expect(page.get_by_role("button", pressed=True)).to_have_text(["Confirm", "Reject"])
        page.get_by_role("button", name="Go to lesion 2").click()
        expect(page.locator("#boxes div")).to_have_text("2")
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Delete").click()
        expect(page.locator("#welcome")).to_be_visible()

    phantom = server.shell.workspace / "phantom/detection"
    settings = [f"--set={one}" for one in (*QUICK, "training.steps=4", "training.validations=1")]
    data = ["--data", phantom / "polyps", "--patient-pattern", r"(patient\d+)", "--reviews"]
    shutil.rmtree(server.shell.workspace / "runs")  # They mark it as the demo's own.
    server.shell.json("train", "detection", "--recipe", "demo", *data, *settings)
    manifests = map(read_manifest, server.shell.workspace.glob("steps/negatives-*/*.parquet"))
    reviewed = [one for samples in manifests for one in samples if one.reviewed_xyxy]
    assert {(one.split, one.presence) for one in reviewed} == {
        ("train", "polyp"),
        ("train", "unknown"),
    }


def test_a_dropped_image_a_bad_file_and_the_docs(image, client):
    with browser_page(client.base_url) as page:
        page.evaluate(DROP, list(b"<script>alert(1)</script>"))
        expect(page.get_by_role("alert")).to_contain_text("The upload is")
        page.evaluate(DROP, list(image))
        expect(page.locator("#still")).to_be_visible()
        expect(page.locator("#boxes div").first).to_have_text("1")
        expect(page.locator("#controls")).to_be_hidden()
        page.get_by_role("link", name="API").click()
        expect(page.get_by_text("/v1/detect")).to_be_visible()
