"""One CUB call, timed by nbbench and by NVBench. Needs cuda-bench. Usage: python benchmarks/launchers.py"""

import struct
import tempfile
from pathlib import Path

import cuda.bench
import cupy as cp

import nbbench
from nbbench._backends.compiling.binary import Unit
from nbbench._backends.cuda.launchers import caller, load_library
from nbbench._backends.discovery import gpu_compiler
from nbbench._model.program import SourceFile
from nbbench._source.prepare import prepare
from nbbench._worker.launch.arguments import PackedArguments

SIZES, ROOM = [1 << 12, 1 << 20, 1 << 24, 1 << 28], 1 << 20
SOURCE = """#include <cub/device/device_reduce.cuh>
extern "C" cudaError_t total(const float* x, float* y, long n, char* scratch, size_t room, cudaStream_t s) {
    return cub::DeviceReduce::Sum(scratch, room, x, y, int(n), s);
}
"""


def setup(state):
    x, y = state.rand(state["n"]), state.empty(1)
    state.bind(x=x, y=y, scratch=state.empty(ROOM, dtype="uint8"), room=ROOM)
    state.expect(y, x.sum(dtype=float))


def by_nvbench(arch):
    """Return the median for each size, of the very library that nbbench has timed."""
    program = prepare(SourceFile("cell", SOURCE), Path.cwd(), has_host_code=True)
    binary = gpu_compiler(arch, has_host_code=True).compile(program, Unit())
    library = load_library(binary)

    def case(state):
        n, stream = state.get_int64("n"), state.get_stream().addressof()
        x, y, scratch = cp.random.rand(n, dtype="f"), cp.empty(1, "f"), cp.empty(ROOM, "u1")
        values = x.data.ptr, y.data.ptr, n, scratch.data.ptr, ROOM, stream
        arguments = PackedArguments([struct.pack("Q", value) for value in values])
        launch = caller(library, binary.kernels["total"], arguments.address, lambda: stream)
        cp.cuda.Device().synchronize()
        state.exec(lambda _: launch())

    cuda.bench.register(case).add_int64_axis("n", SIZES)
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        options = ["-q", "--no-batch", "--stopping-criterion", "entropy", "--json", file.name]
        cuda.bench.run_all_benchmarks(["launchers", *options])
        return nbbench.load(file.name).event_time_s.to_numpy()


def main():
    device = nbbench.devices()[0]
    df = nbbench.Benchmark("total", SOURCE, {"n": SIZES}, setup, compiler="nvcc", no_journal=True).run()
    df["nvbench_s"] = by_nvbench(device.arch)
    df["is_within"] = (df.event_time_s - df.nvbench_s).abs() <= 1e-6 + 0.02 * df.nvbench_s
    times = ["time_s", "event_time_s", "nvbench_s"]
    df[times] *= 1e6
    print(device.name, "(times in µs)")
    print(df[["n", "check", *times, "is_within", "message"]].to_markdown(index=False, floatfmt=".2f"))


if __name__ == "__main__":
    main()
