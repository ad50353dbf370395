"""Hold the figures for functions against the gate, a plain loop and PyTorch's profiler.

Needs PyTorch, Triton and JAX. Usage: python benchmarks/functions.py [records] [jax] [timeline] [explain]
"""

import os
import statistics
import sys
import time

import cupy
import torch
import triton
import triton.language as tl

import nbbench
from nbbench._model.kernel_names import readable_names

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@triton.jit
def twice(x, y, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, 2 * tl.load(x + i))


def ten_functions():
    large, y = torch.randn(2, 1 << 24, device="cuda")
    small, middle = large[:4096], large[: 1 << 20]
    a, b = (torch.randn(size, size, device="cuda", dtype=torch.bfloat16) for size in (1024, 4096))
    q, c = torch.randn(4, 16, 1024, 64, device="cuda", dtype=torch.bfloat16), cupy.from_dlpack(large)
    return {
        "One tiny kernel": lambda: small * 2,
        "x * 2, 2^20 floats": lambda: middle * 2,
        "x * 2, 2^24 floats": lambda: large * 2,
        "The same in CuPy": lambda: c * 2,
        "The same in Triton, 131,072 blocks": lambda: twice[(1 << 17,)](large, y, 128) and None,
        "A matmul and relu, 1,024²": lambda: (a @ a).relu(),
        "A matmul, 4,096²": lambda: b @ b,
        "Attention": lambda: torch.nn.functional.scaled_dot_product_attention(q, q, q),
        "A sort, 2^20 floats": lambda: middle.sort().values,
        "30 tiny kernels": lambda: [small.sin() for _ in range(30)][-1],
    }


def plain_loop(function, calls=200):
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        function()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def records():
    """A wait at its end keeps the gate from holding a function, and changes nothing on the GPU."""
    functions = ten_functions()

    def setup(state):
        function = ten_functions()[state["function"]]
        state.variant("gate", function)
        state.variant("record", lambda: (function(), torch.cuda.synchronize())[0])

    df = nbbench.Benchmark("ten", axes={"function": list(functions)}, setup=setup, no_journal=True).run()
    assert list(df.timed_by) == list(df.variant), df[["timed_by", "message"]]
    gated, recorded = (df[df.variant == name].set_index("function") for name in ("gate", "record"))
    table = 1e6 * gated[["time_s"]].assign(record=recorded.time_s, loop_time_s=gated.loop_time_s)
    table["plain loop"] = [
        1e6 * statistics.median(map(plain_loop, [each] * 5)) for each in functions.values()
    ]
    print(table.to_markdown(floatfmt=".1f"))
    is_near = (table.record - table.time_s).abs() <= 0.5 + 0.06 * table.time_s
    print(f"The record is within 0.5 µs + 6% of the gate for {is_near.sum()}.")
    is_held = gated.time_s.between(recorded.time_low_s, recorded.time_high_s)
    print(f"Its interval holds the gated time for {is_held.sum()}.")
    loop_errors = (table.loop_time_s / table["plain loop"] - 1).abs()
    print(f"loop_time_s is within 25% for {(loop_errors <= 0.25).sum()}.")


def jax():
    def setup(state):
        import jax

        x, y = (jax.numpy.from_dlpack(state.randn(1 << 24)) for _ in range(2))
        axpy = jax.jit(lambda x, y: 2 * x + y)
        state.variant("jax", lambda: axpy(x, y))

    times = (
        1e6 * nbbench.Benchmark("jax", axes={"_row": range(200)}, setup=setup, no_journal=True).run().time_s
    )
    print(f"{times.count()} JAX rows: {times.min():.1f} to {times.max():.1f} µs, median {times.median():.1f}")


def two_layers():
    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, 0.0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 2).to("cuda", torch.bfloat16)
    x = torch.randn(8, 512, 1024, device="cuda", dtype=torch.bfloat16)
    return lambda: torch.autograd.grad(model(x).sum(), list(model.parameters()))[0]


def transformer():
    bench = nbbench.Benchmark(
        "layers", setup=lambda state: state.variant("step", two_layers()), no_journal=True
    )
    start = time.perf_counter()
    rows = bench.timeline()
    return bench, rows[rows.kind == "kernel"], time.perf_counter() - start


def timeline():
    transformer()
    bench, kernels, seconds = transformer()
    print(f"Two transformer layers, measured and recorded: {seconds:.2f} s")
    bench.plot(kind="timeline").savefig("timeline.png")
    step = two_layers()
    step()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        step()
        torch.cuda.synchronize()
    events = [each for each in profiler.events() if each.device_time and not each.name.startswith("Mem")]
    events.sort(key=lambda each: each.time_range.start)
    agree = readable_names(each.name for each in events) == list(kernels.name)
    print(f"The names and their order agree: {agree}")
    print(f"nbbench: {len(kernels)} kernels, {kernels.time_s.sum() * 1e6:.0f} µs")
    print(f"torch.profiler: {len(events)} kernels, {sum(each.device_time for each in events):.0f} µs")


def explain():
    bench, start = transformer()[0], time.perf_counter()
    print(bench.explain(), f"\nExplained in {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    print(nbbench.devices()[0].name)
    parts = {each.__name__: each for each in (records, jax, timeline, explain)}
    for name in sys.argv[1:] or parts:
        parts[name]()
