"""The waits that users notice most, beside those of another release. It needs a GPU and PyTorch.

Usage: python benchmarks/releases.py FOLDER [edit first ten module sweep search]

FOLDER holds the other release's package, as from: git archive COMMIT nbbench | tar -xC FOLDER
"""

import os
import statistics
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from unittest import mock

import tuning
from jupyter_kernel import Kernel
from latency import SAXPY

PARTS = ("edit", "first", "ten", "module", "sweep", "search")
REPEATS = 4
OWN_MODULE = "import torch\n\ndef layer(x):\n    return torch.relu(x * {factor})\n"
USES_MODULE = """%%nbbench layer -a n=[65536,1048576] --arrays torch
--- python
import own
x = randn(n)
variant("layer", lambda: own.layer(x))
"""


def saxpy(edit):
    return SAXPY.format(exponents="[16:24]", edit=edit)


def after_a_pause(kernel, cell):
    kernel.settle()
    return kernel.run(cell).seconds


def edit(kernel):
    kernel.run(saxpy(""))
    for what, terms in ("keeps", ["0.5f"]), ("changes", ["x[i * 4 % n]", "0.5f"]):
        verdicts = Counter()
        for repeat in range(REPEATS):
            cell = saxpy(f" + {repeat + 1} * {terms[repeat % len(terms)]}")
            yield f"An edit that {what} the speed of 27 states", after_a_pause(kernel, cell)
            verdicts.update(kernel.value("list(saxpy.compare_previous().verdict)"))
        print(f"  verdicts on edits that {what[:-1]} it:", dict(verdicts))


def first(_):
    for _ in range(REPEATS - 1):
        with tempfile.TemporaryDirectory() as folder, Kernel(Path(folder)) as kernel:
            loading = kernel.run("%load_ext nbbench").seconds
            cell = kernel.run(saxpy(f" + {int.from_bytes(os.urandom(2))}.f")).seconds
        yield "The first cell, right after %load_ext", cell
        yield "The same with %load_ext", loading + cell


def ten(kernel):
    kernel.run(f"import sys; sys.path.append({str(Path(__file__).resolve().parent)!r}); import workloads")
    kernel.settle()
    for seconds in kernel.value("workloads.wall_times(no_batch=True)"):
        yield "The ten kernels of peers.py", seconds


def module(kernel):
    for factor in range(REPEATS - 1):
        (kernel.folder / "own.py").write_text(OWN_MODULE.format(factor=factor + 2))
        seconds = after_a_pause(kernel, USES_MODULE)
        if factor:
            yield "A PyTorch cell after an edit of its module", seconds


def sweep(_):
    yield (
        "A sweep of an eighth of the SGEMM kernels",
        tuning.in_own_process(tuning.wall_time, is_search=False),
    )


def search(_):
    yield "The search among all of them", tuning.in_own_process(tuning.wall_time, is_search=True)


def main(other, *parts):
    packages = {"this release": Path(__file__).resolve().parents[1], "the other": Path(other).resolve()}
    waits = defaultdict(lambda: defaultdict(list))
    for name, package in packages.items():
        print(name, flush=True)
        path = os.pathsep.join([str(package), os.environ.get("PYTHONPATH", "")])
        with (
            tempfile.TemporaryDirectory() as folder,
            mock.patch.dict(os.environ, PYTHONPATH=path, NBBENCH_CACHE_DIR=f"{folder}/cache"),
            Kernel(Path(folder)) as kernel,
        ):
            kernel.run("%load_ext nbbench")
            kernel.run(saxpy(" + 0.25f"))  # This compiles what is needed only once on a machine.
            for part in parts or PARTS:
                for figure, seconds in globals()[part](kernel):
                    waits[figure][name].append(seconds)
    for figure, by_release in waits.items():
        own, others = (statistics.median(by_release[name]) for name in packages)
        each = [[round(seconds, 3) for seconds in by_release[name]] for name in packages]
        print(f"{figure}: {own:.3f} s against {others:.3f} s, {others / own:.2f} times as quick", *each)


if __name__ == "__main__":
    main(*sys.argv[1:])
