"""An edit to anything that a run depends on takes effect, and makes a new revision."""

import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from kernels import SCALE, cell, elementwise, notes, only_row

import nbbench
from nbbench._backends.cpu.compiler import find_compiler

PID = "\nimport os\nsummary('pid', os.getpid())"


@pytest.fixture(autouse=True)
def importable_folder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in ("helper", "inner", "package", "package.part"):
        sys.modules.pop(name, None)


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    importlib.invalidate_caches()


@pytest.mark.parametrize(
    ("files", "edited", "python"),
    [
        ({}, "helper.py", "import helper\nv = helper.value()"),
        ({"helper.py": "from inner import value"}, "inner.py", "from helper import value\nv = value()"),
        (
            {"package/__init__.py": "from .part import value"},
            "package/part.py",
            "import package as p\nv = p.value()",
        ),
        ({}, "package/part.py", "from package import part\nv = part.value()"),
        ({"helper.py": "exec(open('inner.py').read())"}, "inner.py", "import helper\nv = helper.value()"),
    ],
)
def test_edited_module_takes_effect_and_an_unchanged_one_keeps_the_worker(run_cell, files, edited, python):
    for name, text in files.items():
        write(name, text)
    rows = []
    for value in (1, 2, 2):
        write(edited, f"def value(): return {value}")
        # Python's own check of its bytecode would miss an edit of the same size in the same second.
        os.utime(edited, (2e9, 2e9))
        rows.append(only_row(run_cell(cell("-a n=1", SCALE, python + "\nsummary('v', v)" + PID))))
    assert [row["summary_v"] for row in rows] == [1, 2, 2]
    assert rows[0]["revision"] != rows[1]["revision"] == rows[2]["revision"]
    assert rows[1]["summary_pid"] == rows[2]["summary_pid"]


def test_module_that_the_notebook_imported_takes_effect_at_the_next_run(run_cpu_cell, shell):
    write("helper.py", "def value(): return 1")
    shell.run_cell("import helper\ndef through(): return helper.value()").raise_error()
    bench = run_cpu_cell(cell("-a n=1", SCALE, "summary('v', through())"))
    write("helper.py", "def value(): return 22")
    assert list(bench.run().summary_v) == [22]
    assert bench.history.revision.nunique() == 2


def test_module_of_the_same_name_in_another_folder_is_not_the_old_one(run_cpu_cell):
    for number in (1, 2):
        write(f"v{number}/helper.py", f"value = {number}")
        python = f"import sys\nsys.path.insert(0, 'v{number}')\nimport helper\nsummary('v', helper.value)"
        assert only_row(run_cpu_cell(cell("-a n=1", SCALE, python)))["summary_v"] == number


PATCHED = """
import dataclasses
TILE, SIZES, tuning = 4 * 8, [1, 2], {"unroll": 1}
@dataclasses.dataclass
class Config:
    stages: int = 1
config = Config()
def twice(x): return 2 * x
def thrice(x): return 3 * x
class Layer:
    def __call__(self, x): return x
def value(): return twice(Layer()(TILE)) * tuning["unroll"] * config.stages + SIZES[0]
"""


@pytest.mark.parametrize(
    ("patch", "name"),
    [
        ("helper.twice = lambda x: 5 * x", "twice"),
        ("helper.twice = helper.thrice", "twice"),
        ("helper.twice = abs", "twice"),
        ("before = helper.twice\nhelper.twice = lambda x: before(x) + 1", "twice"),
        ("helper.TILE = 64", "TILE"),
        ("helper.SIZES[0] = 9", "SIZES"),
        ("helper.tuning['unroll'] = 4", "tuning"),
        ("helper.config.stages = 3", "config"),
        ("helper.Layer.__call__ = lambda self, x: -x", "Layer.__call__"),
    ],
)
def test_patch_from_the_notebook_holds_until_it_is_undone(run_cpu_cell, shell, patch, name):
    write("helper.py", PATCHED)
    shell.run_cell(f"import helper, importlib\n{patch}").raise_error()
    wanted = shell.user_ns["helper"].value()
    bench = run_cpu_cell(cell("-a n=[1,2]", SCALE, "summary('v', helper.value())"))
    assert list(bench.df.summary_v) == [wanted] * 2 != [65] * 2
    assert f"the notebook's helper.{name}." in notes(bench)
    shell.run_cell("importlib.reload(helper)").raise_error()
    assert list(bench.run().summary_v) == [65] * 2
    assert bench.history.revision.nunique() == 2


def test_patch_to_a_library_holds_for_its_cells_alone(run_cpu_cell, shell, monkeypatch):
    monkeypatch.setattr(np.linalg, "cond", np.linalg.cond)
    shell.run_cell("import numpy\nnumpy.linalg.cond = lambda a: -1.0").raise_error()
    text = cell("-a n=1", SCALE, "import numpy\nsummary('v', numpy.linalg.cond(numpy.eye(2)))")
    assert only_row(run_cpu_cell(text))["summary_v"] == -1
    monkeypatch.setattr(np.linalg, "cond", np.linalg._linalg.cond)
    assert only_row(run_cpu_cell(text))["summary_v"] == 1


def test_patch_that_cannot_be_sent_is_refused_by_name(run_cpu_cell, shell):
    write("helper.py", "guard = None")
    shell.run_cell("import helper, threading\nhelper.guard = threading.Lock()").raise_error()
    with pytest.raises(nbbench.InputError, match=r"has changed helper\.guard"):
        run_cpu_cell(cell("-a n=1", SCALE, "summary('v', helper.guard is None)"))


def test_neither_an_edit_nor_the_modules_own_work_counts_as_a_patch(run_cpu_cell, shell):
    lazy = "import threading\nlock, cache = None, {}\n"
    lazy += "def work():\n    global lock\n    lock = cache['lock'] = threading.Lock()\n"
    write("helper.py", lazy + "TILE = 32")
    shell.run_cell("import helper\nhelper.work()").raise_error()
    write("helper.py", lazy + "TILE = 128")
    bench = run_cpu_cell(cell("-a n=1", SCALE, "summary('v', helper.TILE)"))
    assert only_row(bench)["summary_v"] == 128
    assert "helper.TILE is 32 in the notebook, but 128 in its file" in notes(bench)


@pytest.mark.parametrize(
    "module",
    [
        "cache = {}\ndef first(n): return cache.setdefault('n', n)",
        "seen = None\ndef first(n):\n    global seen\n    seen = seen or n\n    return seen",
        "import functools\nbox = functools.cache(dict)\ndef first(n): return box().setdefault(0, n)",
        "class Tuner: best = 0\ndef first(n):\n    Tuner.best = Tuner.best or n\n    return Tuner.best",
        "def first(n, seen=[]):\n    seen.append(n)\n    return seen[0]",
    ],
)
@pytest.mark.parametrize("where", ["part", "notebook"])
def test_module_keeps_nothing_from_an_earlier_state_or_cell(run_cpu_cell, shell, module, where):
    write("package/part.py", module)
    write("helper.py", "from package import part\ndef first(n): return part.first(n)")
    imports = "from helper import first\n"
    if where == "notebook":
        shell.run_cell(imports).raise_error()
    python = imports * (where == "part") + "summary('v', first(n))" + PID
    frames = [run_cpu_cell(cell(f"-a n={sizes}", SCALE, python)).df for sizes in ([1, 2], [3])]
    assert [list(df.summary_v) for df in frames] == [[1, 2], [3]]
    assert frames[0].summary_pid[0] == frames[1].summary_pid[0]


def test_module_that_no_state_changes_is_imported_once(run_cpu_cell):
    write("helper.py", "import logging, time\nlog, imported = logging.getLogger('h'), time.time_ns() % 10**9")
    python = "import helper\nhelper.log.debug('n')\nsummary('v', helper.imported)"
    assert run_cpu_cell(cell("-a n=[1,2,3]", SCALE, python)).df.summary_v.nunique() == 1


def test_module_that_can_be_imported_only_once_gets_a_new_worker(run_cpu_cell):
    write("helper.py", "import sys\nassert not hasattr(sys, 'has_helper')\nsys.has_helper = True\nseen = []")
    python = "import helper\nhelper.seen.append(n)\nsummary('v', helper.seen[0])"
    assert list(run_cpu_cell(cell("-a n=[1,2]", SCALE, python)).df.summary_v) == [1, 2]


def test_module_that_patches_a_library_does_so_once_in_each_state(run_cpu_cell):
    patch = "before = np.linalg.cond\nnp.linalg.cond = lambda a: before(a) + 1"
    write("helper.py", f"import numpy as np\n{patch}\nseen = []")
    python = "import helper\nhelper.seen.append(n)\nsummary('v', np.linalg.cond(np.eye(2)) + helper.seen[0])"
    assert list(run_cpu_cell(cell("-a n=[10,20]", SCALE, python)).df.summary_v) == [12, 22]
    nbbench.shutdown()


def test_changed_data_file_is_measured_again_and_an_unchanged_one_is_not(run_cpu_cell):
    np.save("in.npy", np.ones(8))
    bench = run_cpu_cell(cell("-a n=1", SCALE, "summary('v', len(np.load('in.npy')))"))
    bench.run()
    np.save("in.npy", np.ones(64))
    assert list(bench.run().summary_v) == [64]
    assert list(bench.history.summary_v) == [8, 64]


def test_files_of_a_compile_within_the_set_up_are_no_data(run_cpu_cell):
    nbbench.shutdown()
    bench = run_cpu_cell(cell("-a n=1", SCALE, "variant('v', scale)"))
    with tempfile.TemporaryDirectory():
        bench.run()
    assert len(bench.history) == 1


RAW_KERNEL = """
import os
source = '#include "gain.h"\\nextern "C" __global__ void k(float* y) { *y = GAIN; }'
kernel, y = xp.RawKernel(source, "k", options=("-I" + os.path.abspath("headers"),)), zeros(1)
kernel((1,), (1,), (y,))
summary("v", float(y[0]))
"""


@pytest.mark.gpu
def test_edited_header_of_a_raw_kernel_takes_effect(run_gpu_cell):
    for gain in (2, 3):
        write("headers/gain.h", f"#define GAIN {gain}")
        assert only_row(run_gpu_cell(cell("-a n=1", SCALE, RAW_KERNEL)))["summary_v"] == gain


def test_header_that_a_source_in_a_string_includes_is_part_of_the_revision(run_cpu_cell):
    write("headers/gain.h", "#define GAIN 2")
    bench = run_cpu_cell(cell("-a n=1", SCALE, "source, flag = '#include \"gain.h\"\\n', '-Iheaders'"))
    write("headers/gain.h", "#define GAIN 3")
    bench.run()
    assert bench.history.revision.nunique() == 2


def test_cupys_key_follows_the_users_headers_alone():
    cupy_cache = pytest.importorskip("nbbench._backends.cuda.cupy_cache", exc_type=ImportError)
    write("headers/gain.h", '#include "inner.h"')
    keys = set()
    for gain in (2, 3):
        write("headers/inner.h", f"#define GAIN {gain}")
        keys.add(cupy_cache.hashes_of_headers("#include <gain.h>", ["-Iheaders"]))
    assert len(keys) == 2
    own = Path(cupy_cache.compiler.__file__).parents[1] / "_core" / "include"
    assert cupy_cache.hashes_of_headers("#include <cupy/carray.cuh>", [f"-I{own}"]) == ""


@pytest.mark.parametrize(
    ("base", "view"),
    [
        ("np.zeros(64, 'float32')", "whole.reshape(8, 8)"),
        ("np.zeros(64, 'float32')", "whole[::-1]"),
        ("np.zeros(80, 'float32')[7:71]", "{'deep': [whole[:4]]}['deep'][0]"),
        ("torch.zeros(64)", "whole.view(8, 8).T"),
        ("torch.zeros(64, dtype=torch.bfloat16)", "whole[:3]"),
        ("np.zeros(64, 'float32')", "torch.from_numpy(whole)"),
        pytest.param("cupy.zeros(64)", "whole.reshape(8, 8)", marks=pytest.mark.gpu),
        pytest.param("cupy.zeros(64)", "torch.from_dlpack(whole)", marks=pytest.mark.gpu),
    ],
)
def test_views_of_one_array_stay_that(run_cpu_cell, request, shell, base, view):
    libraries = {name: pytest.importorskip(name) for name in ("torch", "cupy") if name in base + view}
    run = request.getfixturevalue("run_gpu_cell") if "cupy" in libraries else run_cpu_cell
    shell.user_ns |= libraries | {"np": np}
    shell.run_cell(f"whole = {base}\nview = {view}").raise_error()
    df = run(cell("-a n=[1,2]", SCALE, "view[...] += n\nsummary('v', float(whole[0]))")).df
    assert list(df.summary_v) == [1, 2]


def test_columns_that_share_no_element_still_bind_to_a_kernel(run_cpu_cell, shell):
    table = np.random.default_rng(0).normal(size=(64, 2)).astype("float32")
    shell.user_ns |= {"first": table[:, 0], "second": table[:, 1]}
    bench = run_cpu_cell(cell("-a n=64", SCALE, "x, y, a = first, second, 2.0\nexpect(y, 2 * x)"))
    assert only_row(bench)["check"] == "passed"


@pytest.mark.parametrize("flag", ["-Ilibrary", '"-I library"', "--include-path=library"])
def test_edited_library_header_takes_effect(run_cell, flag):
    write("library/outer.h", '#include "detail.h"')
    source = "#include <outer.h>\n__global__ void k(int* y) { *y = VALUE; }\n"
    python = "y, grid, block = zeros(1, dtype='int'), 1, 1\nk()\nsummary('v', int(y[0]))"
    write("library/detail.h", "#define VALUE 1")
    bench = run_cell(cell(f"-X {flag}", source, python))
    write("library/detail.h", "#define VALUE 2")
    bench.run()
    assert list(bench.history.summary_v) == [1, 2]
    assert bench.history.revision.nunique() == 2


def test_changed_global_of_a_setup_function_makes_a_new_revision(shell):
    shell.run_cell("factor = 1\ndef setup(state): state.summary('v', factor * state['n'])").raise_error()
    bench = nbbench.Benchmark("b", SCALE, {"n": [1]}, shell.user_ns["setup"], backend="cpu")
    bench.run()
    assert len(bench.run(n=[1, 2])) == len(bench.history) == 2
    shell.user_ns["factor"] = 10
    assert list(bench.run(n=[1, 3]).summary_v) == list(bench.df.summary_v) == [10, 30]
    assert bench.history.revision.nunique() == 2


DEFINITIONS = """
import dataclasses, enum
import numpy as np
@dataclasses.dataclass
class Config:
    tile: int = 8
class Mode(enum.Enum):
    FAST = 1
config, table = Config(), np.arange(1000)[::2]
def twice(x): return 2 * x if "a" in {"a", "b"} else twice(x)
"""


@pytest.mark.parametrize(
    ("change", "is_new"),
    [
        ("\n\n# Run again, on other lines." + DEFINITIONS, False),
        ("config.tile = 9", True),
        ("table[7] = 0", True),
        ("def twice(x): return x + x", True),
    ],
)
def test_revision_of_a_cell_follows_the_values_that_it_copies(run_cpu_cell, shell, change, is_new):
    revisions = set()
    for code in (DEFINITIONS, change):
        shell.run_cell(code, store_history=True).raise_error()
        bench = run_cpu_cell(
            cell("-a n=1", SCALE, "summary('v', twice(config.tile) + table.sum() + Mode.FAST.value)")
        )
        revisions.add(only_row(bench)["revision"])
    assert len(revisions) == 1 + is_new


def test_equal_tensors_give_one_revision(run_cpu_cell, shell):
    torch = pytest.importorskip("torch")
    revisions, kept = [], []
    for value in (1, 1, 2):
        kept.append(torch.full((9,), value, dtype=torch.bfloat16))
        shell.user_ns["t"] = kept[-1]
        revisions.append(
            only_row(run_cpu_cell(cell("-a n=1", SCALE, "summary('v', t[0].item())")))["revision"]
        )
    assert revisions[0] == revisions[1] != revisions[2]


def test_run_warns_that_a_cell_keeps_its_copies(run_cpu_cell, shell):
    shell.user_ns |= {"alpha": 1.5, "table": np.zeros(9)}
    bench = run_cpu_cell(cell("-a n=1", SCALE, "summary('v', alpha + table[0])"))
    shell.user_ns |= {"alpha": 2.5, "table": np.ones(9)}
    with pytest.warns(UserWarning, match="earlier value of alpha, table"):
        assert list(bench.run(n=2).summary_v) == [1.5]


def test_environment_variable_follows_the_notebook_and_does_not_leak(run_cpu_cell, monkeypatch):
    reads = cell("-a n=[1,2]", SCALE, "import os\nsummary('v', os.environ.get('MY_MODE', 'unset'))")
    run_cpu_cell(cell("-a n=1", SCALE, "import os\nos.environ['MY_MODE'] = 'leaked'"))
    unset = run_cpu_cell(reads).df
    monkeypatch.setenv("MY_MODE", "fast")
    fast = run_cpu_cell(reads).df
    assert (set(unset.summary_v), set(fast.summary_v)) == ({"unset"}, {"fast"})
    assert unset.revision[0] != fast.revision[0]


def test_file_whose_path_a_module_puts_together_takes_effect(run_cpu_cell):
    write(
        "package/__init__.py",
        "import pathlib\ntext = (pathlib.Path(__file__).parent / 'csrc' / 'k.cu').read_text()",
    )
    write("package/csrc/k.cu", "one")
    bench = run_cpu_cell(cell("-a n=1", SCALE, "import package\nsummary('v', package.text)"))
    write("package/csrc/k.cu", "two")
    assert list(bench.run().summary_v) == ["two"]


def test_file_that_the_python_part_writes_is_no_edit(run_cpu_cell):
    bench = run_cpu_cell(cell("-a n=[1,2]", SCALE, "with open('made.cu', 'w') as file: file.write(str(n))"))
    bench.run(n=3)
    assert list(bench.df.n) == [1, 2, 3]


def test_comment_about_writing_does_not_hide_an_edit(run_cpu_cell):
    write("k.cu", "one")
    bench = run_cpu_cell(cell("-a n=1", SCALE, "# log.write(n)\nsummary('v', open('k.cu').read())"))
    write("k.cu", "two")
    assert list(bench.run().summary_v) == ["two"]


def test_rebuilt_shared_library_takes_effect(run_cpu_cell):
    for value in (1, 2):
        write("k.cpp", f'extern "C" int f() {{ return {value}; }}')
        subprocess.run([find_compiler(), "-shared", "-fPIC", "k.cpp", "-o", "k.so"], check=True)
        python = "import ctypes\nsummary('v', ctypes.CDLL('./k.so').f())"
        assert only_row(run_cpu_cell(cell("-a n=1", SCALE, python)))["summary_v"] == value


def test_variable_that_a_module_reads_on_import_takes_effect(run_cpu_cell, monkeypatch):
    write("helper.py", "import os\nmode = os.environ.get('MY_MODE', 'unset')")
    bench = run_cpu_cell(cell("-a n=1", SCALE, "import helper\nsummary('v', helper.mode)"))
    monkeypatch.setenv("MY_MODE", "fast")
    assert list(bench.run().summary_v) == ["fast"]


def test_function_from_before_a_reload_is_said_to_be_old(run_cpu_cell, shell):
    write("helper.py", "def value(): return 1")
    shell.run_cell("import helper, importlib\nfrom helper import value").raise_error()
    text = cell("-a n=1", SCALE, "summary('v', value())")
    assert "old code" not in notes(run_cpu_cell(text))
    write("helper.py", "def value(): return 22")
    shell.run_cell("importlib.reload(helper)").raise_error()
    assert "value is the old code" in notes(run_cpu_cell(text))


def test_copies_that_differ_from_the_notebooks_values_get_a_note(run_cpu_cell, shell):
    shell.user_ns["column"] = np.zeros((4, 4))[:, 0]
    assert "contiguous in the worker" in notes(run_cpu_cell(cell("-a n=1", SCALE, "summary('v', column[0])")))
    shell.user_ns["model"] = pytest.importorskip("torch").nn.ReLU()
    shell.user_ns["model"].compile(backend="eager")
    assert "is not compiled" in notes(run_cpu_cell(cell("-a n=1", SCALE, "model.eval()")))


def test_state_that_writes_another_header_than_was_compiled_is_an_error(run_cpu_cell):
    Path("config.h").write_text("#define FACTOR 2\n")
    source = '#include "config.h"\n' + elementwise("times", "y[i] = FACTOR * x[i]")
    python = "with open('config.h', 'w') as header:\n    print('#define FACTOR', p, file=header)"
    df = run_cpu_cell(cell("-a n=64 -a p=[2,3]", source, python)).df
    assert list(df.status) == ["ok", "error"]
    assert "writes config.h, but the kernels are compiled from its earlier text" in df.message[1]
