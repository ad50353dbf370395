"""Count the planted bugs that pass the check, and the right programs that do not.

Usage: python benchmarks/mutants.py [--backend cpu|cuda] [--seeds 20] [KERNEL ...]
"""

import argparse
import functools
import re
from pathlib import Path

import numpy as np
import pandas as pd
from IPython.core.interactiveshell import InteractiveShell

import nbbench

SOURCE = Path(__file__).with_suffix(".cu")
PROGRAMS = {
    text.split()[0]: text
    for text in re.split(r"(?m)^%%nbbench ", SOURCE.with_name("programs.txt").read_text())[1:]
}
TYPES = ["float", "half", "bfloat16"]
# In the order of the enum in mutants.cu.
BUGS = ["right", "tail", "tile", "off by one", "swapped", "missing term", "constant", "nothing"]
# A smaller error than this many times the right kernel's is lost in rounding.
COUNTED_FROM = 10


def softmax(a):
    weights = np.exp(a - a.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


def layernorm(a, gain, bias):
    return (a - a.mean(1, keepdims=True)) / np.sqrt(a.var(1, keepdims=True) + 1e-5) * gain + bias


def stencil(a):
    sideways = 0.2 * np.roll(a, 1, 1) + 0.15 * np.roll(a, -1, 1)
    return 0.5 * a + sideways + 0.1 * np.roll(a, 1, 0) + 0.05 * np.roll(a, -1, 0)


# For each kernel: the shapes of its inputs, of which the first is (rows, columns), and its reference.
KERNELS = {
    "elementwise": ([(64, 256)] * 3, lambda a, b, c: a * b + 0.1 * c),
    "reduction": ([(64, 4096)] * 2, lambda a, b: (a + 0.1 * b).sum(1)),
    "total": ([(64, 1024)], lambda a: a.sum().reshape(1)),
    "scan": ([(16, 2048)], lambda a: a.cumsum(1)),
    "softmax": ([(32, 1024)], softmax),
    "layernorm": ([(32, 1024), (1024,), (1024,)], layernorm),
    "stencil": ([(64, 128)], stencil),
    "matmul": ([(32, 1024), (1024, 32), (32, 32)], lambda a, b, c: a @ b + c),
    "attention": ([(128, 16)] * 3, lambda q, k, v: softmax(q @ k.T / 4) @ v),
}


def set_up(name, bugs, state):
    shapes, reference = KERNELS[name]
    inputs = [getattr(state, state["inputs"])(*shape, dtype=state["T"]) for shape in shapes]
    on_host = [each if isinstance(each, np.ndarray) else each.get() for each in inputs]
    expected = reference(*(each.astype("float64") for each in on_host))
    # Zeros, since the poison of empty() would catch the unwritten outputs by itself.
    y = state.zeros(*expected.shape, dtype=state["T"])
    state.expect(y, expected)
    for bug in bugs:
        kernel = state.kernels[name].template(T=state["T"], BUG=BUGS.index(bug))
        launch = kernel[state.cdiv(max(expected.size, shapes[0][0]), 64), 64]
        state.variant(bug, functools.partial(launch, *inputs, y, *shapes[0], expected.mean()))


def checked(name, bugs, backend, trials, types):
    def setup(state):
        set_up(name, bugs, state)

    axes = {"T": types, "inputs": ["rand", "randn"]}
    options = {"trials": trials, "timeout": 1e-6, "min_samples": 1, "no_batch": True, "no_journal": True}
    return nbbench.Benchmark(name, SOURCE, axes, setup, backend=backend, **options).run()


def measure(names, backend, seeds, types=TYPES):
    """Return the right kernels' rows, with the worst check of all seeds, and the counted mutants' rows."""
    right = pd.concat((checked(name, BUGS[:1], backend, seeds, types) for name in names), ignore_index=True)
    rows = pd.concat((checked(name, BUGS, backend, 1, types) for name in names), ignore_index=True)
    assert rows.status.isin(["ok", "wrong"]).all(), rows.message[rows.status == "error"].tolist()
    states = rows.groupby(["benchmark", "T", "inputs"], sort=False)
    rows["right_error"] = states.check_error.transform("first")
    # An error of NaN means that the output is not finite.
    is_counted = ~(rows.check_error <= COUNTED_FROM * rows.right_error)
    return right, rows[is_counted]


def run_program(name, backend):
    """Return the rows of one of the cells in programs.txt, less those that this backend skips."""
    shell = InteractiveShell.instance()
    shell.extension_manager.load_extension("nbbench")
    line, _, body = PROGRAMS[name].partition("\n")
    options = f"-q --no-journal --timeout 0.002 {f'--backend {backend}' if backend else ''}"
    shell.find_cell_magic("nbbench")(f"{line} {options}", body)
    rows = nbbench.last().df.query("status != 'skipped'")
    return rows.assign(is_bug=rows.variant.str.startswith("bug"))


def print_programs(backend):
    rows = pd.concat((run_program(name, backend) for name in PROGRAMS), ignore_index=True)
    print(f"\n{rows.benchmark.nunique()} programs, by whether a variant has a bug:")
    print(pd.crosstab(rows.is_bug, rows.check).to_markdown())
    misjudged = rows[rows.is_bug == (rows.check == "passed")]
    print(misjudged[["benchmark", "variant", "check", "message"]].to_markdown(index=False))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=list(KERNELS))
    parser.add_argument("--backend")
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    right, mutants = measure(arguments.kernels, arguments.backend, arguments.seeds)
    print(right.device.iloc[0], f"\nRight kernels, the worst of {arguments.seeds} seeds:")
    print(pd.crosstab(right.inputs, right.check).to_markdown())
    columns = ["benchmark", "T", "inputs", "check", "check_error"]
    print(right[right.check != "passed"][columns].to_markdown(index=False, floatfmt=".1e"))
    print(f"\nMutants with over {COUNTED_FROM} times the right kernel's error:")
    print(pd.crosstab(mutants.inputs, mutants.check).to_markdown())
    print("\nSurvivors:")
    columns = ["benchmark", "variant", "T", "inputs", "check_error", "right_error"]
    print(mutants[mutants.check == "passed"][columns].to_markdown(index=False, floatfmt=".1e"))
    print_programs(arguments.backend)


if __name__ == "__main__":
    main()
