"""One benchmark's sweeps run one at a time, whoever starts them."""

import os
import random
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from kernels import SCALE

import nbbench
from nbbench._benchmark.benchmark import controller_of


def quick_benchmark(sizes, hooks=(), **more):
    return nbbench.Benchmark(source=SCALE, axes={"n": sizes}, hooks=hooks, timeout=0.001, **more)


class OnRow(nbbench.Hooks):
    def __init__(self, action):
        self.action = action

    def row_finished(self, benchmark, row):
        self.action(benchmark, row)


class Overlaps(nbbench.Hooks):
    def __init__(self):
        self.running = self.most = 0

    def sweep_started(self, benchmark, states):
        self.running += 1
        self.most = max(self.most, self.running)

    def sweep_ended(self, benchmark, interrupted):
        self.running -= 1


def test_a_sliders_sweep_waits_for_a_cells_run_and_does_not_cut_it_short():
    in_sweep, slider_moved, overlaps = threading.Event(), threading.Event(), Overlaps()
    hold = OnRow(lambda *_: (in_sweep.set(), slider_moved.wait()))
    bench = quick_benchmark([1, 2, 3], [hold, overlaps])
    with ThreadPoolExecutor() as threads:
        cell = threads.submit(bench.run)
        in_sweep.wait()
        slider = controller_of(bench).start({"n": [2, 3, 4]}, in_background=True)
        slider_moved.set()
        assert list(cell.result().n) == [1, 2, 3]
    slider.join()
    assert (list(bench.history.n), overlaps.most) == ([1, 2, 3, 4], 1)


def test_run_takes_over_from_a_sliders_sweep():
    def endless_at_9(state):
        while state["n"] == 9:
            pass

    bench = quick_benchmark([1], setup=endless_at_9)
    slider = controller_of(bench).start({"n": [9]}, in_background=True)
    assert list(bench.run().n) == [1]
    assert slider.interrupted


@pytest.mark.parametrize("seed", range(3))
def test_threads_that_start_stop_and_read_at_random_lose_and_double_nothing(seed):
    sizes, overlaps = list(range(1, 121)), Overlaps()
    bench = quick_benchmark(sizes, [overlaps], backend="cpu")
    controller, sweeps = controller_of(bench), []

    def act(chance):
        wanted = chance.sample(sizes, 4)
        action = chance.choice(["run", "slide", "stop", "read", "read"])
        if action == "run":
            assert list(bench.run(n=wanted).n) == wanted
        elif action == "slide":
            sweeps.append(controller.start({"n": wanted}, in_background=True))
        elif action == "stop" and sweeps:
            sweeps[-1].stop()
        else:
            assert bench.df.n.is_unique
            assert set(bench.best().n) <= set(bench.samples.n)
            assert bench.history.n.is_unique

    def work(number):
        chance = random.Random(f"{seed} {number}")
        for _ in range(20):
            act(chance)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
    assert list(bench.run().status) == ["ok"] * len(sizes)
    assert sorted(bench.history.n) == sizes
    assert overlaps.most == 1
    assert [sweep for sweep in sweeps if sweep.error or not sweep.finished] == []


def test_a_hook_that_runs_its_own_benchmark_is_refused():
    bench = quick_benchmark([1, 2], [OnRow(lambda benchmark, _: benchmark.run(n=5))])
    with pytest.warns(UserWarning, match="A hook cannot run scale"):
        assert list(bench.run().n) == [1, 2]


def test_a_hook_may_run_another_benchmark_unless_that_leads_back():
    inner = quick_benchmark([7], [OnRow(lambda *_: outer.run())])
    outer = quick_benchmark([1], [OnRow(lambda *_: inner.run())])
    with pytest.warns(UserWarning, match="A hook cannot run"):
        outer.run()
    assert (list(outer.df.n), list(inner.df.n)) == ([1], [7])


def test_an_interrupt_ends_the_wait_for_a_sweep_that_is_stuck_in_a_hook():
    is_stuck, release = threading.Event(), threading.Event()
    bench = quick_benchmark([1, 2], [OnRow(lambda *_: (is_stuck.set(), release.wait()))])
    stuck = controller_of(bench).start({}, in_background=True)
    is_stuck.wait()

    def interrupt_once_run_waits():
        while not stuck.stop_flag.is_set:
            stuck.wait(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt_once_run_waits).start()
    with pytest.raises(nbbench.Interrupted):
        bench.run()
    release.set()
    assert list(bench.run().n) == [1, 2]


def test_exit_in_a_hook_is_reported_and_the_sweep_goes_on():
    with pytest.warns(UserWarning, match="row_finished failed: SystemExit: 3"):
        assert len(quick_benchmark([1, 2, 3], [OnRow(lambda *_: sys.exit(3))]).run()) == 3


def test_exit_in_a_workers_hook_ends_the_sweep_with_its_cause():
    class Leaves(nbbench.Hooks):
        def worker_started(self, device):
            sys.exit("no licence")

    with pytest.raises(nbbench.InputError, match="SystemExit: no licence"):
        quick_benchmark([1], [Leaves()]).run()
