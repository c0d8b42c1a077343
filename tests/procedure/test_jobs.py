from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from polypflow.procedure import jobs as module
from polypflow.procedure.jobs import MAX_ATTEMPTS, Ending, Jobs, key_of
from polypflow.store.artifacts import open_store


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.slow)])
def jobs(request, tmp_path):
    if request.param == "s3":
        return Jobs(
            open_store(f"s3://{request.getfixturevalue('s3_bucket')}/j"), timedelta(hours=1)
        )
    return Jobs(open_store(str(tmp_path / "store")), timedelta(hours=1))


@pytest.fixture
def job(jobs, tmp_path):
    (tmp_path / "video").write_bytes(b"frames")
    return jobs.submit(tmp_path / "video", {}, "none", None)


def test_one_of_many_workers_gets_a_job(jobs, job):
    with ThreadPoolExecutor(6) as pool:
        assert list(filter(None, pool.map(lambda _: jobs.claim(), range(6)))) == [(job, 1)]


def test_a_silent_workers_job_is_taken_over_but_not_for_ever(jobs, job, monkeypatch):
    monkeypatch.setattr(module, "LEASE", timedelta(0))
    assert [jobs.claim()[1] for _ in range(MAX_ATTEMPTS)] == [1, 2, 3, 4, 5]
    assert (jobs.beat(job.id, 1, 0.5), jobs.beat(job.id, 5, 0.5)) == (False, True)
    assert jobs.claim() is None
    assert (jobs.ending(job.id).status, jobs.queue()) == ("failed", [])


def test_the_first_ending_stands(jobs, job):
    jobs.end(job.id, Ending(status="cancelled"))
    jobs.store.write(key_of(job.id, "results", "report.html"), b"late")
    jobs.end(job.id, Ending(status="finished"))
    assert jobs.ending(job.id).status == "cancelled"
    assert [key.rpartition("/")[2] for key in jobs.store.list()] == ["ending.json", "job.json"]


def test_what_has_expired_is_deleted_but_reviews_stay(jobs, job):
    jobs.store.write(key_of(f"20200101000000-{'0' * 24}", "upload"), b"half written")
    jobs.store.write(f"reviews/{job.id}/1/review.json", b"{}")
    assert jobs.sweep() == [job.id]
    assert len(list(jobs.store.list())) == 4
    later = Jobs(jobs.store, timedelta(seconds=-2))
    assert (later.find(job.id), later.sweep()) == (None, [])
    assert list(jobs.store.list()) == [f"reviews/{job.id}/1/review.json"]
