"""How often rows are marked as disturbed, on a quiet GPU and beside another process.

Usage: python benchmarks/disturbances.py
"""

import contextlib
import subprocess
import sys

import nbbench

SPIN = """
extern "C" __global__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}"""
NEIGHBOUR = """
import sys, time, cupy
spin, busy_s, idle_s = cupy.RawKernel(sys.argv[1], "spin"), float(sys.argv[2]), float(sys.argv[3])
spin((1,), (1,), (cupy.int64(0),))
cupy.cuda.Device().synchronize()
print("ready", flush=True)
while True:
    end = time.monotonic() + busy_s
    while time.monotonic() < end:
        spin((1000,), (256,), (cupy.int64(1_000_000),))
        cupy.cuda.Device().synchronize()
    time.sleep(idle_s)
"""
MICROSECONDS = [5, 100, 2000, 6000]
# For each situation: how long the neighbour works and rests in turn, and the runs for each kernel.
SITUATIONS = {
    "alone": (None, 50),
    "beside an idle process": ((0, 1), 50),
    "beside a busy process": ((1, 0), 5),
    "beside one that works for 20 ms in every 100": ((0.02, 0.08), 10),
}


@contextlib.contextmanager
def neighbour(busy_s, idle_s):
    command = [sys.executable, "-c", NEIGHBOUR, SPIN, str(busy_s), str(idle_s)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        try:
            yield
        finally:
            process.kill()


def main():
    device = nbbench.devices()[0]
    print(device.name)
    cycles = {int(device.clock_hz * us * 1e-6): us for us in MICROSECONDS}
    quiet_times = None
    for name, (rhythm, runs) in SITUATIONS.items():
        axes = {"_run": range(runs), "cycles": list(cycles), "grid": 1, "block": 1}
        with neighbour(*rhythm) if rhythm else contextlib.nullcontext():
            df = nbbench.Benchmark("spin", SPIN, axes, timeout=0.2, no_batch=True, no_journal=True).run()
        if quiet_times is None:
            quiet_times = df.groupby("cycles").time_s.median()
        quiet = df.cycles.map(quiet_times)
        missed = ~df.disturbed & (df.time_low_s > quiet * 1.01 + 0.2e-6)
        print(
            f"{name}: {df.disturbed.sum()} of {len(df)} disturbed, and {missed.sum()} too long but unmarked"
        )


if __name__ == "__main__":
    main()
