from concurrent.futures import ThreadPoolExecutor

from polypflow.data.request import DataRequest
from polypflow.steps.run import Run, RunRequest


def test_only_the_command_makes_a_run_seem_running(workspace):
    run = Run.create(workspace, RunRequest(task="risk", data=DataRequest(data=()), recipe={}))
    with run.lock:
        assert run.status == "running"
    with ThreadPoolExecutor(8) as onlookers:
        assert set(onlookers.map(lambda _: run.status, range(2000))) == {"interrupted"}
