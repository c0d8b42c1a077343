from concurrent.futures import ThreadPoolExecutor

from polypflow.data.request import DataRequest
from polypflow.progress import Event
from polypflow.steps.run import EventLog, Run, RunRequest


def test_only_the_command_makes_a_run_seem_running(workspace):
    run = Run.create(workspace, RunRequest(task="risk", data=DataRequest(data=()), recipe={}))
    with run.lock:
        assert run.status == "running"
    with ThreadPoolExecutor(8) as onlookers:
        assert set(onlookers.map(lambda _: run.status, range(2000))) == {"interrupted"}


def test_progress_goes_on_after_a_line_that_was_cut_short(tmp_path):
    events = EventLog(tmp_path / "events.jsonl")
    events.path.write_text('{"label": "Trai')
    events.write(Event("joined to it"))
    events.write(Event("whole"))
    assert list(events.read_new()) == [Event("whole")]
