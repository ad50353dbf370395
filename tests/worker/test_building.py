"""Compiling ahead. A script in the compiler's place logs each call, and then runs the real one."""

import os
import shutil
import time
from concurrent.futures import Future
from pathlib import Path

import psutil
import pytest
from kernels import ONE_THREAD, SCALE, SCALE_SETUP, cell

import nbbench
from nbbench._system.installation import usable_cores
from nbbench._worker.building.lookahead import Lookahead
from nbbench._worker.building.pipeline import Ticket

QUICK = "b -a n=64 --no-batch --timeout 0.002"
several_cores = pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """Return a function that lists, for each plain compilation so far, the process that started it."""
    log, script = tmp_path / "calls", tmp_path / "logging-compiler"
    real = shutil.which("g++") or shutil.which("c++")
    logging = f'case "$*" in *-DNBBENCH_TRACED*) ;; *-DNBBENCH*) echo $PPID >> {log};; esac'
    script.write_text(f'#!/bin/sh\n{logging}\nexec {real} "$@"\n')
    script.chmod(0o755)
    log.touch()
    monkeypatch.setenv("CXX", str(script))
    monkeypatch.setenv("NBBENCH_CACHE_DIR", str(tmp_path / "cache"))
    return lambda: [int(each) for each in log.read_text().split()]


def with_statement(statement):
    return SCALE.replace("{", "{" + statement, 1)


@several_cores
def test_each_state_is_compiled_once_by_several_processes_and_never_again(run_cpu_cell, compilations):
    text = cell(f"{QUICK} -D A=[2:11]", SCALE.replace("a *", "A *"), SCALE_SETUP.replace("x + x", "A * x"))
    assert run_cpu_cell(text).df.check.tolist() == ["passed"] * 10
    assert len(compilations()) == 10
    assert len(set(compilations())) > 1
    run_cpu_cell(text)
    assert len(compilations()) == 10


LOOK_AT_HELPERS = """
import psutil, time
def look(samples):
    # A helper that waits for a core counts as running until it gets one, and only then takes its signal.
    for _ in range(60):
        time.sleep(0.05)
        statuses = [each.status() for each in psutil.Process().children()]
        if 'running' not in statuses:
            break
    with open('seen', 'a') as file:
        print(*statuses, file=file)
    return True
options(stopping_criterion=look)
"""
SLOW_TO_BUILD = """#include <cub/block/block_reduce.cuh>
__global__ void spin(long long cycles) { for (auto start = clock64(); clock64() - start < cycles + A;) {} }
"""


@several_cores
@pytest.mark.parametrize(
    ("python", "are_paused"),
    [
        ("cycles = 2_000_000", False),
        ("cycles = 2_000", True),
        ("cycles = 2_000; variant('v', lambda: (time.sleep(0.001), spin[1, 1]()))", True),
        ("cycles = 2_000_000; variant('v', lambda: spin[1, 1](), host=True)", True),
        ("cycles = 2_000_000; variant('v', lambda: (spin[1, 1](), xp.cuda.Device().synchronize()))", True),
    ],
)
def test_helpers_run_only_beside_long_gated_samples(run_gpu_cell, compilations, python, are_paused):
    run_gpu_cell(cell("-D A=[1:20]", SLOW_TO_BUILD, ONE_THREAD + python + LOOK_AT_HELPERS))
    assert (set(Path("seen").read_text().split()) - {"disk-sleep", "zombie"} == {"stopped"}) == are_paused


class TwelveCores(nbbench.Hooks):
    def worker_started(self, device):
        os.sched_getaffinity = lambda _: range(12)


@pytest.fixture
def twelve_cores():
    """Make a new worker count many more cores than a batch has states."""
    nbbench.shutdown()
    nbbench.add_hooks(hooks := TwelveCores())
    yield
    nbbench.remove_hooks(hooks)
    nbbench.shutdown()


def test_runners_up_of_a_search_keep_all_cores_busy_and_are_compiled_once(
    run_cpu_cell, compilations, twelve_cores
):
    python = SCALE_SETUP + "summary('cost', A)"
    options = f"{QUICK} -D A=[1:28] --tune A --budget 28 --objective summary_cost"
    assert run_cpu_cell(cell(options, with_statement("(void)A;"), python)).best().A.tolist() == [1]
    assert len(compilations()) == 28
    assert len(set(compilations())) > 1 + 8


@several_cores
def test_no_helper_runs_while_samples_are_taken(run_cpu_cell, compilations):
    run_cpu_cell(cell("b -a n=64 -D A=[1:6]", with_statement("(void)A;"), SCALE_SETUP + LOOK_AT_HELPERS))
    # One that has just forked a compiler waits for that to start, which counts as disk-sleep.
    assert set(Path("seen").read_text().split()) - {"disk-sleep"} == {"stopped"}


@several_cores
def test_helpers_end_with_their_worker(run_cpu_cell, compilations):
    run_cpu_cell(cell(f"{QUICK} -D A=[1:8]", with_statement("(void)A;"), SCALE_SETUP))
    processes = [psutil.Process(each) for each in set(compilations())]
    nbbench.shutdown()

    def are_alive():
        return [each for each in processes if each.is_running() and each.status() != "zombie"]

    deadline = time.monotonic() + 30
    while are_alive() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(processes) > 1
    assert are_alive() == []


@several_cores
def test_killed_helpers_cost_no_state(run_cpu_cell, compilations):
    python = SCALE_SETUP + "import psutil\nfor each in psutil.Process().children(): each.kill()"
    bench = run_cpu_cell(cell(f"{QUICK} -D A=[1:6]", with_statement("(void)A;"), python))
    assert bench.df.check.tolist() == ["passed"] * 6


def test_specialisation_that_fails_costs_only_its_state_and_is_remembered(run_cpu_cell, compilations):
    source = "template <int U>\n" + with_statement("static_assert(U != 3 && U != 4);")
    text = cell(f"{QUICK} -a U=[1:6]", source, SCALE_SETUP)
    first, calls = run_cpu_cell(text).df, len(compilations())
    assert first.status.tolist() == ["ok", "ok", "error", "error", "ok", "ok"]
    assert run_cpu_cell(text).df.message.tolist()[2:4] == first.message.tolist()[2:4]
    assert len(compilations()) == calls


@pytest.mark.parametrize("slip", ["int j = A * tpyo;", "int j = A\nint k;"])
def test_slip_ends_the_sweep_in_its_first_state(run_cell, shell, slip):
    source = "#if FAST\n#define STEP 2\n#endif\n" + with_statement(slip)
    with pytest.raises(nbbench.CompileError, match=r"line \d+: error"):
        run_cell(cell(f"{QUICK} -D FAST=[0,1] -D A=[1:700]", source, SCALE_SETUP))
    assert len(shell.user_ns["b"].df) == 1


@pytest.mark.parametrize(
    ("axis", "above", "statement"),
    [
        ("[1,2]", "", "static_assert(A == 2);"),
        ("[1,2]", "", "\n#if A == 1\ntpyo();\n#endif\n"),
        ("[1,2]", "#define IS_TWO (A == 2)\n#if IS_TWO\nconst int two = 2;\n#endif\n", "(void)two;"),
        ("[1,2]", "#define JOIN(a, b) a##b\n#define V(b) JOIN(v, b)\nconst int v2 = 2;\n", "(void)V(A);"),
        ("[one,two]", "const int two = 2;\n", "(void)A;"),
    ],
)
def test_error_that_an_axis_can_mend_does_not_end_the_sweep(run_cell, axis, above, statement):
    bench = run_cell(cell(f"{QUICK} -D A={axis}", above + with_statement(statement), SCALE_SETUP))
    assert bench.df.status.tolist() == ["error", "ok"]


def test_arguments_that_python_computes_reach_the_right_kernel(run_cell):
    source = "template <int U>\n" + SCALE.replace("a *", "U *")
    python = "U = 2 * p\n" + SCALE_SETUP.replace("x + x", "U * x")
    assert run_cell(cell(f"{QUICK} -a p=[1:4]", source, python)).df.check.tolist() == ["passed"] * 4


def test_missing_file_is_no_lasting_failure(run_cpu_cell, tmp_path):
    (tmp_path / "library").mkdir()
    source = "#define HEADER <late.h>\n#include HEADER\n" + SCALE
    text = cell(f"{QUICK} -X -I -X {tmp_path}/library", source, SCALE_SETUP)
    with pytest.raises(nbbench.CompileError, match=r"late\.h"):
        run_cpu_cell(text)
    (tmp_path / "library" / "late.h").touch()
    assert run_cpu_cell(text).df.check.tolist() == ["passed"]


def test_cache_drops_what_has_gone_unused_and_nothing_foreign(tmp_path, monkeypatch):
    from nbbench._backends.compiling.binary import Binary
    from nbbench._backends.compiling.cache import cached, from_cache

    monkeypatch.setenv("NBBENCH_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("NBBENCH_CACHE_MB", "1")
    foreign = [tmp_path / "notes.txt", tmp_path / ("a" * 32)]
    for path in foreign:
        path.write_bytes(bytes(2_000_000))
        os.utime(path, (0, 0))

    def add(number):
        key = cached(number, lambda: Binary(bytes(300_000), {}, {}, "")).key
        os.utime(tmp_path / key, (number, number))
        return key

    keys = [add(number) for number in (1, 2, 3)]
    assert from_cache(keys[0])
    keys.append(add(4))
    assert [bool(from_cache(key)) for key in keys] == [True, False, True, True]
    assert all(path.exists() for path in foreign)


def test_slip_in_the_caches_size_is_named(run_cpu_cell, monkeypatch):
    monkeypatch.setenv("NBBENCH_CACHE_MB", "1GB")
    with pytest.raises(nbbench.InputError, match="NBBENCH_CACHE_MB must be a whole number"):
        run_cpu_cell(cell(QUICK, SCALE, SCALE_SETUP))


class OrderBook:
    """Stands in for the pipeline, and notes the values of ``A`` that are ordered."""

    def __init__(self):
        self.values = []

    def submit(self, order):
        self.values.append(int(dict(order.unit.macros)["A"]))
        return Ticket(order, Future())

    def collect(self, ticket):
        return {}


def orders_in_each_state(monkeypatch, values, states_per_value, are_skipped=False):
    book = OrderBook()
    monkeypatch.setattr("nbbench._worker.building.lookahead.pipeline", book)
    monkeypatch.setattr("nbbench._worker.building.lookahead.usable_cores", lambda: 16)
    bench = nbbench.Benchmark("b", with_statement("(void)A;"), macros={"A": range(values)})
    definition = bench._controller.definition
    states = [state for state in definition.space.states() for _ in range(states_per_value)]
    job = definition.job(definition.revision(definition.space, {}), states, [])
    lookahead, orders = Lookahead(job, compiler=None), []
    for index in range(len(states)):
        lookahead.forecast.begin(index)
        if not are_skipped:
            lookahead.forecast.learn(job.program.kernels[0], {})
        list(lookahead.for_state(index))
        orders.append(book.values)
        book.values = []
    return orders


@pytest.mark.parametrize("are_skipped", [False, True])
def test_long_sweep_orders_one_unit_in_each_state_with_a_steady_lead(monkeypatch, are_skipped):
    first, *later = orders_in_each_state(monkeypatch, 600, 1, are_skipped)
    assert first == list(range(129))
    assert later == [[value] for value in range(129, 600)] + [[]] * 128


def test_units_that_many_states_share_are_ordered_as_soon_as_they_are_foreseen(monkeypatch):
    orders = orders_in_each_state(monkeypatch, 20, 32)
    assert orders[0] == list(range(8))
    assert [value for each in orders for value in each] == list(range(20))


@pytest.mark.gpu
def test_each_state_of_a_macro_sweep_runs_its_own_code_though_that_is_loaded_ahead(run_gpu_cell):
    source = "static_assert(A % 7);" + SCALE.replace("a *", "A *")
    python = SCALE_SETUP.replace("x + x", "A * x") + "if A % 5 == 0: skip('It asks for no kernel.')"
    df = run_gpu_cell(cell(f"{QUICK} -D A=[2:34]", source, python)).df
    assert df.status.tolist() == ["skipped" if a % 5 == 0 else "ok" if a % 7 else "error" for a in df.A]
