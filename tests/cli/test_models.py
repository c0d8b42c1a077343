import json

import pytest
from typer.testing import CliRunner

from polypflow.cli.main import app
from polypflow.errors import InputError
from polypflow.store.registry import Registry
from support.sealed import make_bundle


@pytest.fixture
def models(workspace):
    def run(*arguments):
        command = ["models", *arguments, "--workspace", str(workspace.root)]
        output = CliRunner().invoke(app, command, catch_exceptions=False).stdout
        return json.loads(output) if "--json" in arguments else output

    return run


def test_an_empty_registry_says_how_to_fill_it(models, workspace):
    assert "polypflow train detection" in models("list")
    assert models("list", "--json") == {"models": []}
    assert not workspace.root.exists()


def test_promote_list_show_and_roll_back(models, workspace, tmp_path):
    for name in "ab":
        Registry(workspace).register(make_bundle(tmp_path, name))
    with pytest.raises(InputError, match="models promote detection:2"):
        models("show", "detection")

    models("promote", "detection:1")
    assert "in place of detection:1" in models("promote", "detection:2", "--reason", "[b]etter")
    assert "already" in models("promote", "detection:2")
    assert [row["champion"] for row in models("list", "--json")["models"]] == [False, True]
    assert "map50 0.900" in models("list", "detection")
    assert "[b]etter" in models("show", "detection")

    change = models("rollback", "detection", "--json")
    assert change == {"task": "detection", "champion": 1, "previous": 2}
    shown = models("show", "detection:2", "--json")
    assert not shown["champion"]
    assert [each["action"] for each in shown["promotions"]] == ["promote", "rollback"]
    assert models("show", str(tmp_path / "bundle a"), "--json")["version"] is None


@pytest.mark.parametrize("arguments", [("promote", "detection"), ("list", "polyps")])
def test_bad_names_are_bad_input(models, arguments):
    with pytest.raises(InputError, match="is not"):
        models(*arguments)
