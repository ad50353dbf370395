"""``--sustain`` beside a plain loop, and beside NVML read directly. Usage: python benchmarks/sustain.py"""

import time

import pynvml
import torch

import nbbench

SETTLING_S, SECONDS, SIZE = 2, 2, 8192
NAMES = ["matmul", "copy"]


def workloads(randn):
    a, b, product, copy = (randn(SIZE, SIZE) for _ in range(4))
    return {"matmul": lambda: torch.mm(a, b, out=product), "copy": lambda: copy.copy_(a)}


def by_nbbench(names):
    def setup(state):
        functions = workloads(lambda *shape: state.randn(*shape, dtype="bf16"))
        for name in names:
            state.variant(name, functions[name])

    bench = nbbench.Benchmark("sustain", setup=setup, arrays="torch", sustain=SECONDS, no_journal=True)
    bench.run()
    return bench.df.set_index("variant")


def plain_loop(function, card):
    """Return the time and the energy of a call. The loop begins and ends as the energy counter moves."""

    def run_until_counter_moves(seconds):
        end, calls, before = time.perf_counter() + seconds, 0, None
        while True:
            for _ in range(batch):
                function()
            calls += batch
            if time.perf_counter() > end:
                joules = pynvml.nvmlDeviceGetTotalEnergyConsumption(card) / 1000
            else:
                joules = None
            torch.cuda.synchronize()
            if before and joules != before:
                return calls, time.perf_counter(), joules
            before = joules

    batch = 1
    calls, *_ = run_until_counter_moves(0.2)
    batch = max(calls // 10, 1)
    _, start, joules_before = run_until_counter_moves(SETTLING_S)
    calls, end, joules_after = run_until_counter_moves(SECONDS)
    return (end - start) / calls, (joules_after - joules_before) / calls


def main():
    print(nbbench.devices()[0].name)
    orders = [by_nbbench(NAMES), by_nbbench(NAMES[::-1])]
    pynvml.nvmlInit()
    card = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{torch.cuda.get_device_properties(0).uuid}")
    functions = workloads(lambda *shape: torch.randn(*shape, device="cuda", dtype=torch.bfloat16))
    for name in NAMES:
        seconds, joules = plain_loop(functions[name], card)
        print(f"{name}, in a plain loop: {seconds * 1e6:.1f} µs and {joules:.4f} J")
        for rows in orders:
            row = rows.loc[name]
            print(
                f"  {'first' if rows.index[0] == name else 'second'}: cold {row.time_s * 1e6:.1f} µs, "
                f"sustained {row.sustained_time_s * 1e6:.1f} µs ({row.sustained_time_s / seconds - 1:+.1%}), "
                f"{row.energy_j:.4f} J ({row.energy_j / joules - 1:+.1%}), {row.power_w:.0f} W."
                f" {row.message[-120:]}"
            )


if __name__ == "__main__":
    main()
