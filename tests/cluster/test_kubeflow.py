import json

import pytest
from typer.testing import CliRunner

from polypflow.cli.main import app
from polypflow.errors import InputError, PolypflowError
from polypflow.pipelines.cron import for_kfp
from polypflow.steps.start import begin
from polypflow.store.artifacts import open_store
from support.commands import free_port
from support.kfp_server import COOKIE, NAMESPACE, TOKEN, FakeKfp, http_server

DATA = ["detection", "--data", "s3://hospital/Nordmann/stills"]


@pytest.fixture
def kfp(real_data, s3_bucket, monkeypatch, tmp_path):
    fake = FakeKfp(real_data.parent / "schemas/kfp-v2beta1.swagger.json")
    with http_server(fake.answer) as address:
        settings = {"KFP_HOST": address, "KFP_NAMESPACE": NAMESPACE, "KFP_TOKEN": TOKEN}
        settings |= {"ARTIFACTS": f"s3://{s3_bucket}/artifacts", "WORKSPACE": str(tmp_path)}
        for name, value in settings.items():
            monkeypatch.setenv(f"POLYPFLOW_{name}", value)
        yield fake


def pipeline(*words):
    result = CliRunner().invoke(app, ["pipeline", *words, "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def schedule(*words):
    return pipeline("schedule", *words)


@pytest.mark.slow
def test_submit_and_status(kfp, s3_bucket):
    assert pipeline("status") == {"runs": []}
    ids = [pipeline("submit", *DATA, "--workers", "2")["run"] for _ in range(3)]
    assert [one["run"] for one in pipeline("status")["runs"]] == ids[::-1]
    run = kfp.held["runs"][ids[0]]
    assert "Nordmann" not in json.dumps(run)
    assert '"enableCache": true' not in json.dumps(run)

    assert begin("", run["runtime_config"]["parameters"]["request"], ids[0]) == ids[0]
    store, folder = open_store(f"s3://{s3_bucket}/artifacts"), f"work/runs/{ids[0]}"
    assert json.loads(store.read(f"{folder}/request.json"))["recipe"]["training"]["workers"] == 2
    store.write(f"{folder}/error.json", b'{"message": "A box lies outside."}')
    tasks = [{"display_name": name, "state": "FAILED"} for name in ("validate", "validate-driver")]
    run.update(state="FAILED", run_details={"task_details": tasks})
    status = pipeline("status", ids[0])
    assert (status["steps"], status["error"]["message"]) == (
        {"validate": "FAILED"},
        "A box lies outside.",
    )


@pytest.mark.slow
def test_repeating_a_schedule_command_changes_nothing(kfp):
    for name in "abc":
        assert schedule("create", name, *DATA, "--cron", "30 2 * * 7")["change"] == "created"
    made = next(iter(kfp.held["recurringruns"].values()))
    assert made["trigger"]["cron_schedule"]["cron"] == "0 30 2 * * 0"
    assert (made["no_catchup"], made["max_concurrency"]) == (True, "1")
    kfp.held["recurringruns"]["theirs"] = made | {"recurring_run_id": "theirs", "description": ""}

    commands = [
        ("pause", "c"),
        ("update", "c", *DATA, "--cron", "@daily", "--minutes", "5"),
        ("delete", "a"),
        ("resume", "b"),
    ]
    for command in commands:
        schedule(*command)
        count = len(kfp.changes)
        schedule(*command)
        assert len(kfp.changes) == count
    listed = [(one["name"], one["cron"], one["is_paused"]) for one in schedule("list")["schedules"]]
    assert listed == [("b", "30 2 * * 0", False), ("c", "0 0 * * *", True)]

    kfp.failing = "POST"
    with pytest.raises(PolypflowError, match="500: The database is away"):
        schedule("update", "b", *DATA, "--cron", "@daily")
    kfp.failing = None
    assert schedule("delete", "--all-but", "c") == {"deleted": ["b"]}
    assert "theirs" in kfp.held["recurringruns"]


@pytest.mark.slow
def test_each_refusal_names_its_fix(kfp, monkeypatch, tmp_path):
    def refused(cause, *words, kind=InputError):
        with pytest.raises(kind, match=cause):
            pipeline(*words)

    (tmp_path / "best.pt").touch()
    refused(
        f"polypflow data push {tmp_path} s3://hospital/data/",
        "submit",
        "risk",
        "--data",
        str(tmp_path),
    )
    refused(r"data push .*best\.pt", "submit", *DATA, f"--set=model.weights={tmp_path}/best.pt")
    refused("404: absent not found", "status", "absent")
    refused("Unauthorized access", "status", "--namespace", "another")
    refused(
        "Cannot reach KFP",
        "status",
        "--host",
        f"http://127.0.0.1:{free_port()}",
        kind=PolypflowError,
    )
    with http_server(lambda *_: (200, "<h1>Log in</h1>")) as login:
        refused("answers with a page", "status", "--host", login)
    monkeypatch.delenv("POLYPFLOW_KFP_TOKEN")
    refused("POLYPFLOW_KFP_COOKIE", "status")
    monkeypatch.setenv("POLYPFLOW_KFP_COOKIE", COOKIE)
    assert pipeline("status") == {"runs": []}
    monkeypatch.delenv("POLYPFLOW_KFP_NAMESPACE")
    refused("Give --namespace", "status")
    monkeypatch.delenv("POLYPFLOW_KFP_HOST")
    refused("--host", "status")
    assert kfp.changes == []


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("30 2 * * *", "0 30 2 * * *"),
        (" */15  0-6,22 1 JAN-jun * ", "0 */15 0-6,22 1 jan-jun *"),
        ("0 1 * * 5-7", "0 0 1 * * 0,5,6"),
        ("0 1 * * Mon-Fri/2", "0 0 1 * * 1,3,5"),
    ],
)
def test_cron(cron, expected):
    assert for_kfp(cron) == expected


@pytest.mark.parametrize(
    "cron", ["0 30 2 * * *", "60 * * * *", "* * 0 * *", "*/0 * * * *", "5-1 * * * *", "a b c d e"]
)
def test_bad_cron(cron):
    with pytest.raises(InputError, match="--cron"):
        for_kfp(cron)
