from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file

from polypflow.compute.local_ray import local_ray
from polypflow.compute.resources import cpu_count
from polypflow.errors import PolypflowError
from polypflow.recipes import Training
from polypflow.training.loop import Loop
from polypflow.training.state import rate_fraction
from support.toy_job import ToyJob

CPU = torch.device("cpu")


def config(**changes):
    return Training(**{"epochs": 6, "learning_rate": 0.3, "precision": "float32"} | changes)


def test_it_learns_and_sees_each_example_once_an_epoch():
    job = ToyJob()
    history = Loop(job, config(epochs=30), CPU).run().position.history
    assert len(history) == 30
    assert history[-1]["score"] > -0.05
    orders = [[i for draw in job.draws if draw.epoch == e for i in draw.indices] for e in (0, 1)]
    assert sorted(orders[0]) == sorted(orders[1]) == list(range(64))
    assert orders[0] != orders[1]


def test_early_stopping_keeps_the_best_weights():
    stopped = Loop(
        ToyJob(scores=[1, 5, 2, 3, 9]), config(patience=2, schedule="constant"), CPU
    ).run()
    at_best = Loop(ToyJob(), config(epochs=2, schedule="constant"), CPU).run()
    assert len(stopped.position.history) == 4
    assert torch.equal(stopped.best_weights["weight"], at_best.average.weight)


def test_minutes_fit_the_whole_schedule_whatever_the_epochs():
    job = ToyJob(step_seconds=0.002)
    state = Loop(job, config(minutes=0.01, epochs=10**6, validations=3), CPU).run()
    assert state.position.history[-1]["seconds"] >= 0.6
    assert state.position.step <= 300
    assert state.optimizer.param_groups[0]["lr"] < 0.3 / 2


def test_the_schedule_warms_up_then_decays():
    rates = [rate_fraction(at, config(warmup_fraction=0.2)) for at in (0.1, 0.2, 0.6, 1)]
    assert rates == pytest.approx([0.5, 1, 0.505, 0.01])


def test_resuming_mid_epoch_ends_with_the_same_weights(tmp_path):
    def save_step_six(state):
        if state.position.step == 6:
            state.save(tmp_path / "state.pt")

    whole = Loop(ToyJob(), config(checkpoint_seconds=1e-9), CPU).run(save_step_six)
    job = ToyJob()
    resumed = Loop(job, config(), CPU, resume_from=tmp_path / "state.pt").run()
    assert len(job.draws) == 24 - 6
    assert torch.equal(resumed.best_weights["weight"], whole.best_weights["weight"])


def test_a_slow_checkpoint_does_not_make_the_next_one_due(monkeypatch):
    now, saved = [0.0], []

    def tick(seconds=1):
        now[0] += seconds
        return now[0]

    def save(state):
        saved.append(state.position.step)
        tick(60)

    monkeypatch.setattr("polypflow.training.loop.time", SimpleNamespace(monotonic=tick))
    Loop(ToyJob(), config(checkpoint_seconds=10), CPU).run(save)
    assert saved == [10, 20]


def test_a_loss_that_diverges_is_an_error():
    with pytest.raises(PolypflowError, match="no longer finite"):
        Loop(ToyJob(), config(learning_rate=1e30), CPU).run()


@pytest.mark.slow
@pytest.mark.alone
def test_loader_processes_give_the_same_weights():
    alone, helped = (Loop(ToyJob(), config(), CPU, loader_processes=n).run() for n in (0, 1))
    assert torch.equal(alone.best_weights["weight"], helped.best_weights["weight"])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_it_learns_on_cuda():
    state = Loop(ToyJob(), config(epochs=30, precision="auto"), torch.device("cuda")).run()
    assert state.position.history[-1]["score"] > -0.05


@pytest.mark.slow
@pytest.mark.alone
def test_two_workers_share_the_batches_and_end_with_equal_weights(tmp_path, monkeypatch):
    from polypflow.training.launch import train
    from support.needs import need

    need(cpu_count() >= 2, "two cores")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=":")
    with local_ray(tmp_path / "logs"):
        make_job = partial(ToyJob, folder=tmp_path)
        train(make_job, config(workers=2), f"{tmp_path}/checkpoints/toy", tmp_path, print)

    first, second = (torch.load(tmp_path / f"worker{rank}.pt") for rank in (0, 1))
    assert torch.equal(first["weights"]["weight"], second["weights"]["weight"])
    assert not set(first["seen"][0]) & set(second["seen"][0])
    alone = Loop(ToyJob(), config(), CPU).run().best_weights["weight"]
    assert torch.allclose(load_file(tmp_path / "weights.safetensors")["weight"], alone, atol=1e-4)
