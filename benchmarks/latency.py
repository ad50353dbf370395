"""Measure how long a user waits, in a real Jupyter kernel. The targets are for a GPU.

Run: python benchmarks/latency.py [--repeats 3] [edit slider facets interrupts fault cub first]
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from jupyter_kernel import Cell, Kernel

LAUNCHER = """%%nbbench solve --compiler nvcc -a n=[4096,1048576]
__global__ void scale(float* x, int n) { int i = blockIdx.x * 256 + threadIdx.x; if (i < n) x[i] *= FACTOR; }
extern "C" void solve(float* x, int n) { scale<<<(n + 255) / 256, 256>>>(x, n); cudaDeviceSynchronize(); }
"""
PARTS = ("edit", "launcher", "slider", "facets", "interrupts", "fault", "cub", "first")

SAXPY = """\
%%nbbench saxpy -a n[pow2]={exponents} -a block=[128,256,512]
__global__ void saxpy(float a, const float* x, float* y, int n) {{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i]{edit};
}}
"""

FACET = """\
template <typename T> __global__ void {name}(const T* x, T* y, int n) {{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i];
}}
"""

# Its third state does what the file "trouble" says. Each state notes when it began.
TROUBLED = """\
%%nbbench troubled -a step=[0:4]
template <int DEPTH>
__device__ __forceinline__ float inlined(float v) {
    if constexpr (DEPTH == 0) return sinf(v);
    else return inlined<DEPTH - 1>(inlined<DEPTH - 1>(v) + DEPTH);
}

template <int DEPTH>
__global__ void work(const float* x, float* y, int n, int spins, int faults) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = inlined<DEPTH>(x[i]);
    if (faults && i == 0) *(volatile float*)(size_t)(faults - 1) = 1;
    while (spins && *(const volatile float*)x >= 0) {}
}
--- python
import pathlib, time
pathlib.Path(f"began-{step}").write_text(repr(time.monotonic()))
order = pathlib.Path("trouble")
trouble = step == 2 and order.exists() and order.read_text()
n, DEPTH = 1024, 16 if trouble == "compiling" else 0
x, y = rand(n), empty(n)
spins, faults = int(trouble == "an endless kernel"), int(trouble == "a fault")
if trouble == "set-up":
    time.sleep(1000)
if trouble == "sampling":
    options(min_time=1000)
"""

CUB = """\
%%nbbench sort -q {option} THREADS={threads} {option} ITEMS={items}
#include <cub/block/block_radix_sort.cuh>

{template}
__global__ void __launch_bounds__(THREADS) tile_sort(const int* keys, int* ordered) {{
    using Sort = cub::BlockRadixSort<int, THREADS, ITEMS>;
    __shared__ typename Sort::TempStorage storage;
    const int first = (blockIdx.x * THREADS + threadIdx.x) * ITEMS;
    int items[ITEMS];
    for (int i = 0; i < ITEMS; ++i) items[i] = keys[first + i];
    Sort(storage).Sort(items);
    for (int i = 0; i < ITEMS; ++i) ordered[first + i] = items[i];
}}
--- python
block, grid = THREADS, 64
keys = randint(0, 1000, grid * THREADS * ITEMS)
ordered = empty(grid * THREADS * ITEMS, dtype="int")
"""


def report(what: str, values: Sequence[float], target: float | None, unit: str = "s") -> None:
    median = statistics.median(values)
    verdict = ""
    if target is not None:
        verdict = f"target {target:g}, missed" if median > target else f"target {target:g}"
    each = " ".join(f"{value:.2f}" for value in values)
    print(f"{what:<52}{median:6.2f} {unit}  {verdict:<19} [{each}]", flush=True)


def start_trouble(kernel: Kernel, trouble: str, options: str = "") -> Cell:
    """Start `TROUBLED`, and return once it is in trouble."""
    (kernel.folder / "trouble").write_text(trouble)
    began = kernel.folder / "began-2"
    began.unlink(missing_ok=True)
    kernel.static_output = {"text/html": ""}
    cell = kernel.submit(TROUBLED.replace("\n", f" {options}\n", 1))
    kernel.wait_until(lambda: began.exists() or cell.ended, "the third state")
    assert began.exists(), cell.traceback
    kernel.sleep(0.3)
    return cell


class Latencies:
    """One method for each of `PARTS`."""

    def __init__(self, kernel: Kernel, cache: Path, repeats: int) -> None:
        self.kernel, self.cache, self.repeats = kernel, cache, repeats
        kernel.run("%load_ext nbbench")
        self.on_gpu = kernel.backend() == "cuda"
        print("On", kernel.value("__import__('nbbench').devices()[0].name"), flush=True)
        # This compiles what nbbench and CuPy need only once on a machine.
        kernel.run(self._saxpy(" + 0.25f"))
        self.used_cache = shutil.copytree(cache, cache.with_name("used-cache"))

    def edit(self) -> None:
        # To show that nothing has changed takes the most samples.
        for what, terms in ("keeps", ["0.5f"]), ("changes", ["x[i * 4 % n]", "0.5f"]):
            edits = [f" + {repeat + 1} * {terms[repeat % len(terms)]}" for repeat in range(self.repeats)]
            seconds = [self._timed(self._saxpy(edit), "saxpy") for edit in edits]
            report(f"An edit that {what} the 27-state saxpy's speed", seconds, 0.6)
            changes = self.kernel.value("saxpy.compare_previous().to_dict('list')")
            assert set(changes["basis"]) == {"paired"}, changes["message"]
            print("  The last one's verdicts:", dict(Counter(changes["verdict"])))

    def launcher(self) -> None:
        if self.on_gpu:
            cells = [LAUNCHER.replace("FACTOR", str(repeat + 2)) for repeat in range(self.repeats + 1)]
            report("An edit of a plain launcher", [self._timed(cell, "solve") for cell in cells][1:], 3)

    def slider(self) -> None:
        seconds = [self._slide(*steps) for steps in [(-1, 0), (0, 1)] * min(self.repeats, 3)]
        report("A slider step (3 new states) to the plot", seconds, 0.15)

    def facets(self) -> None:
        kernels = "".join(FACET.format(name=name) for name in "abcdef")
        axes = (
            f"-a n[pow2]={'[14:22]' if self.on_gpu else '[4:12]'} -a block=[128,256,512] -a T=[float,double]"
        )
        self._timed(f"%%nbbench facets {axes} --timeout 0.01\n{kernels}", "facets")
        seconds = [self._slide(*steps) for steps in [(1, 0), (-1, 0)] * self.repeats]
        report("A slider step to six facets of six variants", seconds, 0.25)

    def interrupts(self) -> None:
        for trouble in ("sampling", "compiling", "an endless kernel"):
            report(f"An interrupt during {trouble}", [self._stop(trouble) for _ in range(self.repeats)], 0.5)

    def fault(self) -> None:
        gaps = []
        for _ in range(self.repeats):
            self.kernel.settle()
            self.kernel.finish(start_trouble(self.kernel, "a fault"))
            assert self.kernel.value("list(troubled.df.status)") == ["ok", "ok", "error", "ok", "ok"]
            began = [float((self.kernel.folder / f"began-{step}").read_text()) for step in (2, 3, 4)]
            gaps.append((began[1] - began[0], began[2] - began[0]))
        report("A fault to the next state, in a fresh worker", [gap for gap, _ in gaps], 0.5)
        report("A fault to that state's row", [gap for _, gap in gaps], None)

    def cub(self) -> None:
        if not self.on_gpu:
            print("The CUB kernel needs a GPU.")
            return
        # The first compilation also reads the headers from disk.
        self._sort("-a", "32", "1")
        for option, name in (("-a", "template"), ("-D", "-D")):
            one, many = self._sort(option, "256", "4"), self._sort(option, "[64,128,256,512]", "[1,2,4,8]")
            report(f"16 CUB kernels on {name} axes ({many:.1f} s, one {one:.1f} s)", [many / one], 2, "×")

    def first(self) -> None:
        loads, cells = [], []
        for repeat in range(self.repeats):
            folder = self.cache.with_name(f"new-{repeat}")
            cache = shutil.copytree(self.used_cache, folder / "cache")
            with Kernel(folder, NBBENCH_CACHE_DIR=str(cache)) as kernel:
                loads.append(kernel.run("%load_ext nbbench").seconds)
                cells.append(kernel.run(self._saxpy("")).seconds)
        report("The first cell of a notebook, right after %load_ext", cells, 3)
        report("The same with %load_ext", list(map(sum, zip(loads, cells, strict=True))), 3)

    def _saxpy(self, edit: str) -> str:
        return SAXPY.format(exponents="[16:24]" if self.on_gpu else "[8:16]", edit=edit)

    def _timed(self, code: str, name: str) -> float:
        self.kernel.settle()
        seconds = self.kernel.run(code).seconds
        failures = self.kernel.value(f"list({name}.df.query('status != \"ok\"').message)")
        assert not failures, failures[0]
        return seconds

    def _slide(self, low_steps: int, high_steps: int) -> float:
        kernel = self.kernel
        kernel.settle()
        started = kernel.slide("n", low_steps, high_steps).started
        # The static output follows the last plot, and not those drawn on the way.
        kernel.wait_until(lambda: kernel.static_output_updated > started, "the slider's sweep")
        assert kernel.plotted > started
        return kernel.plotted - started

    def _stop(self, trouble: str) -> float:
        cell = start_trouble(self.kernel, trouble)
        pressed = time.monotonic()
        self.kernel.interrupt()
        assert self.kernel.finish(cell).error_name == "Interrupted", cell.traceback
        return cell.ended - pressed

    def _sort(self, option: str, threads: str, items: str) -> float:
        shutil.rmtree(self.cache, ignore_errors=True)
        template = "template <int THREADS, int ITEMS>" if option == "-a" else ""
        return self._timed(CUB.format(option=option, threads=threads, items=items, template=template), "sort")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"some of: {', '.join(PARTS)}")
    parser.add_argument("--repeats", type=int, default=3)
    arguments, status = parser.parse_args(), 0
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "cache")
        with Kernel(Path(folder, "notebook"), NBBENCH_CACHE_DIR=str(cache)) as kernel:
            latencies = Latencies(kernel, cache, arguments.repeats)
            for part in arguments.parts:
                try:
                    getattr(latencies, part)()
                except AssertionError as failure:
                    print(f"{part} failed: {failure}", flush=True)
                    status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
