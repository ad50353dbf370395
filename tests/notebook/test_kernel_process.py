"""nbbench in a real Jupyter kernel: what signals, kills and restarts do, and what the user sees of it."""

import os
import re
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
import soak
from jupyter_kernel import Kernel, kill
from latency import SAXPY, TROUBLED, start_trouble

import nbbench

TRANSPOSE = """\
%%nbbench transpose -a n[pow2]={exponents} -a T=[float,double]
-a TILE=[16,32]
template <typename T>
__global__ void naive(const T* src, T* dst, int n) {{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < n && y < n) dst[x * n + y] = src[y * n + x];
}}
template <typename T, int TILE>
__global__ void tiled(const T* src, T* dst, int n) {{
    __shared__ T tile[TILE][TILE + 1];
    int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    if (x < n && y < n) tile[threadIdx.y][threadIdx.x] = src[y * n + x];
    __syncthreads();
    x = blockIdx.y * TILE + threadIdx.x, y = blockIdx.x * TILE + threadIdx.y;
    if (x < n && y < n) dst[y * n + x] = tile[threadIdx.x][threadIdx.y];
}}
--- python
src, dst = rand(n, n, dtype=T), empty(n, n, dtype=T)
block = TILE, TILE
grid = cdiv(n, TILE), cdiv(n, TILE)
expect(dst, src.T)
throughput(bytes=2 * src.nbytes)
baseline("library", lambda: xp.copyto(dst, src.T))
"""

TROUBLES = ["set-up", "compiling", "sampling", "an endless kernel"]

HOW_TO_RESUME = "Their rows are kept, and run() resumes. After a restart, add --resume to the cell."


def started_kernel(folder, backend):
    kernel = Kernel(folder, NBBENCH_BACKEND=backend)
    kernel.run("%load_ext nbbench")
    return kernel


@pytest.fixture(scope="module")
def kernels():
    by_backend = {}
    yield by_backend
    for kernel in by_backend.values():
        kernel.close()


@pytest.fixture
def kernel(kernels, backend, tmp_path_factory):
    """Tests share a kernel, as cells do, since a new one takes seconds."""
    if backend not in kernels:
        kernels[backend] = started_kernel(tmp_path_factory.mktemp("notebook"), backend)
    (kernels[backend].folder / "trouble").unlink(missing_ok=True)
    return kernels[backend]


def frame(kernel, expression):
    return pd.DataFrame(kernel.value(f"{expression}.to_dict('list')"))


def assert_csv_holds(kernel, name, df):
    kernel.run(f"{name}.to_csv('{name}.csv')")
    path = kernel.folder / f"{name}.csv"
    # A revision's hash may consist of digits alone.
    read = pd.read_csv(path, dtype={"revision": str, "message": str}).fillna({"message": ""})
    pd.testing.assert_frame_equal(read, df, check_dtype=False, rtol=1e-14, atol=0)
    assert len(nbbench.load(path)) == len(df)


def assert_only_the_panel_reports_it(kernel, cell):
    assert (cell.status, cell.error_name) == ("error", "Interrupted")
    assert not cell.traceback
    assert "Stopped after 2 of 5 states" in kernel.panel_html()
    assert "Unfinished: 2 of 5 states measured" in kernel.static_output["text/plain"]
    assert not cell.stdout + cell.stderr


def assert_resumes(kernel):
    kept = frame(kernel, "troubled.df")
    assert list(kept["step"]) == [0, 1]
    (kernel.folder / "trouble").unlink()
    kernel.run("troubled.run()")
    assert "5 of 5 states measured" in kernel.panel_html()
    assert "Unfinished" not in kernel.static_output["text/plain"]
    df = frame(kernel, "troubled.df")
    assert list(df["status"]) == ["ok"] * 5
    pd.testing.assert_frame_equal(df[:2], kept)
    kernel.wait_until(lambda: set(kernel.offspring()) <= set(kernel.workers()), "the compilers to end")


def test_a_kernel_alone_is_a_benchmark(kernel, backend):
    low = 16 if backend == "cuda" else 4
    cell = kernel.run(SAXPY.format(exponents=f"[{low}:{low + 8}]", edit=""))
    df = frame(kernel, "saxpy.df")
    states = [(2**exponent, block) for exponent in range(low, low + 9) for block in (128, 256, 512)]
    assert list(zip(df["n"], df["block"], strict=True)) == states
    assert set(zip(df["variant"], df["status"], df["backend"], strict=True)) == {("saxpy", "ok", backend)}
    assert (df["time_s"] > 0).all()
    assert kernel.plotted > cell.started
    assert not cell.stdout + cell.stderr
    assert_csv_holds(kernel, "saxpy", df)


def test_a_python_part_checks_kernels_and_a_baseline(kernel, backend):
    cell = kernel.run(TRANSPOSE.format(exponents="[8:13]" if backend == "cuda" else "[4:6]"))
    df = frame(kernel, "transpose.df")
    assert list(df["variant"]) == ["naive", "tiled", "library"] * df["n"].nunique() * 4
    assert set(zip(df["status"], df["check"], strict=True)) == {("ok", "passed")}
    moved = 2 * df["n"] ** 2 * df["T"].map({"float": 4, "double": 8})
    assert list(df["bytes_per_s"] * df["time_s"]) == pytest.approx(list(moved))
    assert not cell.stdout + cell.stderr
    assert_csv_holds(kernel, "transpose", df)


def test_the_notebook_never_loads_cuda(kernel):
    kernel.run(TROUBLED)
    kernel.run("import nbbench, sys; nbbench.devices(); troubled.plot(); troubled.to_json('troubled.json')")
    assert not kernel.value("'cupy' in sys.modules")
    if sys.platform == "linux":
        # Without the driver's library there can be no context.
        assert not [each.path for each in kernel.process.memory_maps() if "libcuda" in each.path]


@pytest.mark.parametrize("trouble", TROUBLES)
def test_an_interrupt_keeps_rows_aborts_queued_cells_and_resumes(kernel, trouble):
    cell = start_trouble(kernel, trouble)
    queued = kernel.submit("print('ran')")
    kernel.sleep(0.1)
    kernel.interrupt()
    assert_only_the_panel_reports_it(kernel, kernel.finish(cell))
    assert (kernel.finish(queued).status, queued.stdout) == ("aborted", "")
    assert_resumes(kernel)


@pytest.mark.parametrize("gap", [0, 0.1])
def test_five_interrupts_act_as_one(kernel, gap):
    cell = start_trouble(kernel, "an endless kernel")
    for _ in range(5):
        kernel.interrupt()
        kernel.sleep(gap)
    assert_only_the_panel_reports_it(kernel, kernel.finish(cell))
    assert_resumes(kernel)


def test_interrupts_that_go_on_while_the_cell_ends_do_no_harm(kernel):
    cell = start_trouble(kernel, "sampling")
    deadline = time.monotonic() + kernel.patience
    while not cell.ended and time.monotonic() < deadline:
        kernel.interrupt()
        kernel.sleep(0.001)
    assert_only_the_panel_reports_it(kernel, kernel.finish(cell))
    assert_resumes(kernel)


def test_an_interrupt_without_a_panel_is_one_line(kernel):
    cell = start_trouble(kernel, "sampling", "--static")
    kernel.wait_until(lambda: "<table" in kernel.static_output["text/html"], "the rows so far")
    kernel.interrupt()
    assert kernel.finish(cell).traceback == [f"Interrupted after 2 of 5 states. {HOW_TO_RESUME}"]


def test_the_progress_names_a_kernel_that_hangs(kernel):
    cell = start_trouble(kernel, "an endless kernel")
    kernel.wait_until(lambda: "2 of 5 states, work has run for" in kernel.panel_html(), "the kernel's name")
    kernel.interrupt()
    assert kernel.finish(cell).error_name == "Interrupted"


def test_the_next_cell_can_be_interrupted_at_once(kernel):
    cell = start_trouble(kernel, "sampling")
    kernel.interrupt()
    kernel.finish(cell)
    cell = kernel.submit("import time; print('asleep', flush=True); time.sleep(1000)")
    kernel.wait_until(lambda: cell.stdout, "the cell to start")
    kernel.interrupt()
    assert kernel.finish(cell).error_name == "KeyboardInterrupt"


def test_a_killed_worker_takes_its_compiler_along(kernel):
    cell = start_trouble(kernel, "compiling")
    busy, *_ = kernel.workers()
    compilers = busy.children(recursive=True)
    kill(busy)
    assert kernel.finish(cell).status == "ok"
    assert kernel.value("list(troubled.df.status)") == ["ok", "ok", "error", "ok", "ok"]
    assert not set(compilers) & set(kernel.offspring())


def test_a_worker_that_dies_is_missed_even_if_its_fork_lives_on(kernel):
    kernel.run("""
        %%nbbench forks -a step=[0,1]
        --- python
        import os, time
        if step == 0:
            os._exit(3) if os.fork() else time.sleep(1000)
        variant("nothing", lambda: None, host=True)
    """)
    assert kernel.value("list(forks.df.status)") == ["error", "ok"]
    kernel.wait_until(lambda: set(kernel.offspring()) <= set(kernel.workers()), "the fork to end")


def test_a_killed_kernel_leaves_no_worker_and_its_rows_in_history(backend, tmp_path):
    with started_kernel(tmp_path, backend) as kernel:
        start_trouble(kernel, "an endless kernel")
        assert kernel.workers()
        kill(kernel.process)
        kernel.wait_until(lambda: not kernel.offspring(), "the workers to die")
    (journal,) = tmp_path.glob(".nbbench/*/*.jsonl")
    text = journal.read_text()
    journal.write_text(text + text.splitlines()[-1][:50])
    (tmp_path / "trouble").unlink()
    with started_kernel(tmp_path, backend) as kernel:
        assert not kernel.run(TROUBLED).stderr
        assert kernel.value("list(troubled.history.step)") == [0, 1, 0, 1, 2, 3, 4]
        kill(kernel.process)
        kernel.wait_until(lambda: not kernel.offspring(), "the idle workers to die")


@pytest.mark.parametrize(
    ("cell", "name", "words"),
    [
        ("%%nbbench\n__global__ void k(int* x) {\n  x[0] = missing;\n}", "CompileError", "x[0] = missing;"),
        ("%%nbbench -a n=[5:1]\n__global__ void k(int* x, int n) {}", "InputError", "5:1"),
        ("%%nbbench --bakend cpu\n__global__ void k(int* x) {}", "InputError", "--bakend"),
        ("%%nbbench\n__global__ void k(int* x) {}\n--- python\nx = 1 / 0", "InputError", "line 4"),
        ("import nbbench; nbbench.Benchmark('b', '__global__ void k() { a; }').run()", "CompileError", "a;"),
    ],
    ids=["source", "axis", "option", "python part", "api"],
)
def test_errors_show_no_traceback(kernel, cell, name, words):
    cell = kernel.finish(kernel.submit(cell))
    (message,) = cell.traceback
    assert message.startswith(f"{name}: ")
    assert words in message
    assert "Traceback" not in message + cell.stderr
    assert ".py" not in message


def test_reloading_keeps_workers_defaults_and_results(kernel):
    kernel.run(TROUBLED)
    kernel.run("%config NBBench.min_samples = 77")
    workers, widgets = kernel.workers(), len(kernel.widgets)
    try:
        cell = kernel.run("%reload_ext nbbench\n%reload_ext nbbench")
        assert not cell.stdout + cell.stderr
        assert kernel.value("len(troubled.df)") == 5
        kernel.run(TROUBLED)
        assert kernel.value("int(troubled.df.samples.min())") >= 77
        assert (kernel.workers(), len(kernel.widgets)) == (workers, widgets)
    finally:
        kernel.run("%config NBBench.min_samples = None")


SCRIPT = """
import pathlib, signal, time, nbbench

def setup(state):
    if state["step"] == 2 and not pathlib.Path("stuck").exists():
        pathlib.Path("stuck").touch()
        time.sleep(1000)
    state.variant("nothing", lambda: None, host=True)

# A shell starts background jobs with SIGINT ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
bench = nbbench.Benchmark("script", axes={"step": range(4)}, setup=setup)
try:
    bench.run()
except KeyboardInterrupt as interrupt:
    print(interrupt)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    print(len(bench.df), len(bench.run()))
"""


def test_ctrl_c_in_a_script(backend, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    variables = {"NBBENCH_BACKEND": backend, "PYTHONPATH": os.pathsep.join(sys.path)}
    script = subprocess.Popen(
        [sys.executable, "script.py"],
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
    )
    try:
        while script.poll() is None and not (tmp_path / "stuck").exists():
            time.sleep(0.02)
        # A terminal signals the whole group.
        os.killpg(script.pid, signal.SIGINT)
        output, _ = script.communicate()
    finally:
        script.kill()
    # Another test may have held the GPU for a while.
    output = re.sub(r"nbbench: waiting for GPU .*\n", "", output)
    assert output == f"Interrupted after 2 of 4 states. {HOW_TO_RESUME}\n2 4\n"
    assert script.returncode == 0


def test_a_short_soak(backend, tmp_path):
    _, failures = soak.soak(soak.plan(len(soak.WEIGHTS), seed=0), tmp_path, NBBENCH_BACKEND=backend)
    assert not failures
