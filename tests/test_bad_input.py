"""Input past a limit gets a quick refusal that names the cause, and a fault costs no more than itself."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from kernels import SCALE, SCALE_SETUP, cell

import nbbench
from nbbench._backends.compiling import cache
from nbbench._backends.compiling.binary import Binary
from nbbench._backends.cuda.lock import open_lock
from nbbench._benchmark.benchmark import controller_of
from nbbench._notebook.static import plain_text
from nbbench._notebook.view import Rendering, Selection
from nbbench._system import scratch

NVBENCH_CSV = Path(__file__).parent / "results/formats/data/nvbench_h100.csv"
CAPPED = """
import itertools, resource, nbbench
from IPython import InteractiveShell
shell = InteractiveShell.instance()
shell.extension_manager.load_extension("nbbench")
shell.user_ns["endless"] = itertools.repeat((1, 2))
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, resource.RLIM_INFINITY))
resource.setrlimit(resource.RLIMIT_CPU, (60, resource.RLIM_INFINITY))
def cell(line): shell.find_cell_magic("nbbench")(line, "__global__ void k(int n, int block) {{}}")
try:
    {}
except nbbench.InputError as error:
    print(error)
"""


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "nbbench", *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("""cell('-a n[pow2]=[20:40] --where "2**n < 1e9"')""", "A pow2 axis holds the powers"),
        ("""cell('-a n[pow2]=[20:40] --where "1 << n < 1e9"')""", "over 4,096 bits"),
        ("cell('-a n,block=$endless')", "too many steps"),
        ("nbbench.load('/dev/zero')", "a device, not a file"),
        ("open('big.csv', 'w').truncate(1 << 33); nbbench.load('big.csv')", "over the limit of 1 GiB"),
        ("""open('deep.json', 'w').write('{"a":' * 100_000); nbbench.load('deep.json')""", "not the JSON"),
    ],
)
def test_boundless_input_is_refused_under_a_cap_on_memory_and_time(statement, words):
    script = CAPPED.format(statement)
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert words in done.stdout, done.stderr


def test_compile_that_keeps_growing_is_ended_and_named(run_cpu_cell):
    # The cache would remember the error of an earlier run.
    macros = f"#define M0 *y += {os.getpid()};\n" + "".join(
        f"#define M{i + 1} M{i} M{i}\n" for i in range(34)
    )
    lower_limit = "from nbbench._backends.compiling import limits\n"
    lower_limit += "limits._OF_DEVICE_CODE = limits._OF_DEVICE_CODE._replace(gibibytes=0.1)"
    run_cpu_cell(cell("-a n=1", SCALE, lower_limit))
    try:
        [message] = run_cpu_cell(cell("", macros + "__global__ void k(int* y) { M34 }")).df.message
    except nbbench.CompileError as error:  # A new worker has found the error in the cache.
        message = str(error)
    assert "the compile went past its limit" in message


@pytest.mark.parametrize("python", ["x = randn(1 << 42)", "x = np.ones(1 << 42)"])
def test_array_beyond_the_hosts_memory_is_refused(run_cpu_cell, python):
    df = run_cpu_cell(cell("-a n=[1,2]", SCALE, f"if n == 2: {python}")).df
    assert df.status[0] == "ok"
    assert "Out of memory" in df.message[1] or "Unable to allocate" in df.message[1]


def test_renamed_column_of_times_is_named():
    Path("renamed.csv").write_text(NVBENCH_CSV.read_text().replace("GPU Time (sec)", "GPU Time (s)"))
    with pytest.raises(nbbench.InputError, match=r"GPU Time \(sec\) is missing"):
        nbbench.load("renamed.csv")


@pytest.mark.parametrize("files", [("whole.csv", "blank.csv"), ("blank.csv", "whole.csv")])
def test_row_without_a_time_fails_the_strict_gate(files):
    df = nbbench.load(NVBENCH_CSV)
    df.to_csv("whole.csv", index=False)
    df.assign(time_s=df.time_s.where(df.index > 0)).to_csv("blank.csv", index=False)
    assert command("compare", "--strict", "whole.csv", "whole.csv").returncode == 0
    done = command("compare", "--strict", *files)
    assert done.returncode == 1
    assert "time" in done.stderr


ODD_VALUES = [
    None,
    -1,
    1e400,
    10**400,
    "",
    "\0",
    "x" * 5000,
    "/no/such/**",
    [],
    [[]],
    [None],
    {},
    {"": []},
    True,
]


def places_in(value, path=()):
    yield path
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, part in parts:
        yield from places_in(part, (*path, key))


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.parametrize("seed", range(4))
def test_odd_line_in_the_journal_loses_only_itself(run_cpu_cell, seed):
    Path("in.txt").write_text("1")
    text = cell("bench -a n=8 --timeout 0.001", SCALE, SCALE_SETUP + "open('in.txt').read()")
    run_cpu_cell(text)
    [path] = Path(".nbbench").glob("*/*.jsonl")
    whole, draws = path.read_text(), random.Random(seed)
    for attempt in range(25):
        lines = [json.loads(line) for line in whole.splitlines()]
        *parents, last = draws.choice([place for place in places_in(lines) if place])
        holder, odd = lines, draws.choice(ODD_VALUES)
        for key in parents:
            holder = holder[key]
        holder[last] = odd
        lines.append({"files_read": {str(odd): "0"}} if attempt % 5 == 0 else {})
        for each in Path(".nbbench").glob("*/*.jsonl"):
            each.unlink()
        path.write_text("".join(json.dumps(line) + "\n" for line in lines) + "[" * 100_000 + "\n")
        bench = run_cpu_cell(
            text.replace("bench -a", "bench --resume -a") if attempt % 2 else f"{text}a = 2.0"
        )
        assert list(bench.df.status) == ["ok"], (parents, last, odd)
        assert len(bench.history)
        assert plain_text(Rendering(controller_of(bench), Selection()))


def test_lock_can_be_taken_by_all_whatever_the_umask(tmp_path):
    before = os.umask(0o077)
    try:
        os.close(open_lock(tmp_path / "gpu.lock"))
    finally:
        os.umask(before)
    assert (tmp_path / "gpu.lock").stat().st_mode & 0o777 == 0o644


def test_cache_entry_that_another_user_could_have_made_is_not_used(monkeypatch, tmp_path):
    monkeypatch.setenv("NBBENCH_CACHE_DIR", str(tmp_path))
    one, other = (
        cache.cached(image, lambda image=image: Binary(image, {}, {}, "")).key for image in (b"a", b"b")
    )
    assert cache.from_cache(one).image == b"a"
    with monkeypatch.context() as another_user:
        another_user.setattr(os, "getuid", lambda: 54321)
        assert cache.from_cache(one) is None
    (tmp_path / other).chmod(0o666)
    assert cache.from_cache(other) is None
    (tmp_path / one).rename(tmp_path / other)
    assert cache.from_cache(other) is None


def test_folder_of_a_killed_process_is_removed_and_one_in_use_is_not(tmp_path):
    killed = "import os, pathlib\nfrom nbbench._system.scratch import scratch_folder\n"
    killed += "with scratch_folder(pathlib.Path.cwd()): os.kill(os.getpid(), 9)"
    with scratch.scratch_folder(tmp_path) as used:
        subprocess.run([sys.executable, "-c", killed], cwd=tmp_path)
        folders = list(tmp_path.glob(".nbbench-scratch-*"))
        assert len(folders) == 2
        for folder in folders:
            os.utime(folder, (0, 0))
        subprocess.run(
            [sys.executable, "-c", killed.replace("os.kill(os.getpid(), 9)", "pass")], cwd=tmp_path
        )
        assert list(tmp_path.glob(".nbbench-scratch-*")) == [used]


def test_deleted_working_folder_is_named(run_cpu_cell, monkeypatch, tmp_path):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    for action in (lambda: run_cpu_cell(cell("-a n=1", SCALE)), lambda: nbbench.history("scale")):
        with pytest.raises(nbbench.InputError, match="working folder has been deleted"):
            action()


def test_notebook_may_have_its_suffix_in_capitals():
    source = cell("bench -a n=8 --backend cpu", SCALE)
    Path("nb.IPYNB").write_text(json.dumps({"cells": [{"cell_type": "code", "source": source}]}))
    assert "bench" in command("run", "--list", "nb.IPYNB").stdout
