import os
import signal

import pytest
from clusters import two_workers
from kernels import SCALE, SCALE_SETUP, cell, elementwise

import nbbench

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with two_workers() as client:
        yield client


class AfterRows(nbbench.Hooks):
    def __init__(self, count, action):
        self.left, self.action = count, action

    def row_finished(self, benchmark, row):
        self.left -= 1
        if self.left == 0:
            self.action()


def test_states_spread_over_workers_with_their_variants_together(run_cell, shell, client):
    shell.user_ns["client"] = client
    risky = elementwise("risky", "y[i] = a * x[i]; if (n == 3) ((volatile float*)(size_t(n) * 8))[0] = 1")
    python = SCALE_SETUP + "import os\nsummary('parent', os.getppid())"
    df = run_cell(cell("-a n=[1:8] --cluster client", SCALE + risky, python)).df
    assert list(df.n) == sorted([*range(1, 9)] * 2)
    assert df.query("status != 'ok'")[["variant", "n"]].to_numpy().tolist() == [["risky", 3]]
    assert set(df.summary_parent.dropna()) == set(client.run(os.getpid).values())
    assert (df.groupby("n").device_id.nunique() == 1).all()


def test_edit_is_paired_on_whichever_worker_takes_the_state(run_cell, shell, client):
    shell.user_ns["client"] = client
    for source in SCALE, elementwise("scale", "y[i] = a * x[i]", condition="i < n && a != 7"):
        bench = run_cell(cell("b -a n=[1:8] --cluster client", source, SCALE_SETUP))
    assert list(bench.compare_previous().basis) == ["paired"] * 8


def test_search_spreads_over_workers_and_times_its_baseline_once(run_cell, shell, client):
    shell.user_ns["client"] = client
    python = SCALE_SETUP + "baseline('library', lambda: x + x)"
    df = run_cell(cell("-a n=64 -a block=[1:99] --tune block --budget 20 --cluster client", SCALE, python)).df
    assert df.variant.value_counts().to_dict() == {"scale": 20, "library": 1}


def test_interrupt_keeps_rows_and_run_resumes(client, backend):
    hooks = AfterRows(3, lambda: os.kill(os.getpid(), signal.SIGINT))
    bench = nbbench.Benchmark(
        source=SCALE, axes={"n": range(1, 61)}, cluster=client, hooks=[hooks], backend=backend
    )
    with pytest.raises(nbbench.Interrupted):
        bench.run()
    assert 3 <= len(bench.df) < 60
    assert list(bench.run().n) == sorted(bench.history.n) == list(range(1, 61))


def test_lost_dask_worker_loses_no_row(backend):
    # A cluster of its own, since Dask may take long to replace the worker, or never do so.
    with two_workers() as client:
        victim = next(iter(client.run(os.getpid).values()))
        hooks = [AfterRows(4, lambda: os.kill(victim, signal.SIGKILL))]
        axes = {"n": range(1, 21)}
        df = nbbench.Benchmark(source=SCALE, axes=axes, cluster=client, hooks=hooks, backend=backend).run()
    assert (list(df.n), set(df.status)) == (list(range(1, 21)), {"ok"})


def test_lost_last_copy_of_the_job_loses_no_row(client):
    earlier = set(client.futures)

    def lose_job():
        [key] = [key for key in set(client.futures) - earlier if str(key).startswith("Job")]
        client.cancel([distributed.Future(key, client)], force=True)

    axes, hooks = {"n": range(1, 13)}, [AfterRows(4, lose_job)]
    df = nbbench.Benchmark(source=SCALE, axes=axes, cluster=client, hooks=hooks, backend="cpu").run()
    assert (list(df.n), set(df.status)) == (list(range(1, 13)), {"ok"})


def test_state_that_is_cancelled_between_its_end_and_its_fetching_is_measured_again(client, monkeypatch):
    fetch, cancelled = distributed.Future.result, []

    def fetch_too_late(future):
        if future.key.startswith("_measure") and not cancelled:
            cancelled.append(future.key)
            client.cancel([future], force=True)
        return fetch(future)

    monkeypatch.setattr(distributed.Future, "result", fetch_too_late)
    df = nbbench.Benchmark(source=SCALE, axes={"n": range(1, 5)}, cluster=client, backend="cpu").run()
    assert (len(cancelled), list(df.n), set(df.status)) == (1, [1, 2, 3, 4], {"ok"})


def test_cluster_must_be_a_client(run_cpu_cell, shell):
    shell.user_ns["client"] = "tcp://scheduler"
    with pytest.raises(nbbench.InputError, match="needs a Dask client, but got str"):
        run_cpu_cell(cell("--cluster client", SCALE))
