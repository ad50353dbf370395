"""Inject interrupts, worker kills and faults into sweeps in a real Jupyter kernel. Exits with 1 on a failure.

After each event, the DataFrame and the journal must hold exactly the rows that a hook logged, and every
state that the worker logged going past. The next cell must complete the sweep, with no process left over.

Run: python benchmarks/soak.py [--events 200] [--seed 0] [--jobs 1]
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from jupyter_kernel import Cell, Kernel, kill

WEIGHTS = {
    "interrupt": 5,
    "five interrupts": 3,
    "slider interrupt": 2,
    "kill": 5,
    "null write": 2,
    "endless kernel": 1,
    "exit": 2,
}
STEPS = 10
VARIANTS = ("sound", "shaky")
SIZE, SLIDER_SIZES = 1024, [1024, 2048, 4096]
_KERNEL_FAULTS = {"null write": 1, "endless kernel": 2}
_PATIENCE_S = 45

PRELUDE = """
%load_ext nbbench
import json, nbbench

COLUMNS = ["n", "step", "variant", "status", "message", "samples", "time_s"]

def log(entry):
    with open("hook.log", "a") as file:
        print(json.dumps(entry), file=file)

def entry(row):
    return [*(row[name] for name in COLUMNS[:-1]), str(row["time_s"])]

def entries(df):
    return [entry(row) for row in df.to_dict("records")]

class Logger(nbbench.Hooks):
    def sweep_started(self, benchmark, states): log("started")
    def row_finished(self, benchmark, row): log(entry(row))
    def sweep_ended(self, benchmark, interrupted): log("ended")

nbbench.add_hooks(Logger())
"""

CELL = """\
%%nbbench soak -a n={size} -a step=[0:{last_step}] -a _event={number}
__device__ int launches;

__global__ void sound(const float* x, float* y, int n) {{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] + {edit};
}}

__global__ void shaky(const float* x, float* y, int n, int fault, int launch) {{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] + {edit};
    if (fault && i == 0 && ++launches >= launch) {{
        if (fault == 1) *(volatile float*)(size_t)(n - {size}) = 1;
        while (*(const volatile float*)x >= 0) {{}}
    }}
}}
--- python
import os, time
with open("worker.log", "a") as file:
    print([n, step], file=file)
while (n, step) == {last_state} and os.path.exists("hold"):
    time.sleep(0.005)
fault, launch = {kernel_fault} * (step == {fault_step}), {launch}
if fault == 2:
    options(hang_timeout=0.5)
if {exits} and step == {fault_step}:
    os._exit(3)
x, y = rand(n), empty(n)
expect(y, x + {edit})
"""


class Event(NamedTuple):
    """One injection. The seed and its number decide all else about it."""

    seed: int
    number: int
    kind: str


def disturbed_states(rows: list[list]) -> set[tuple]:
    """Return the states that another process disturbed. They are rightly measured again."""
    return {tuple(row[:2]) for row in rows if "Disturbed" in row[4]}


class Trial:
    """One sweep, its event, and the checks that follow."""

    def __init__(self, kernel: Kernel, event: Event) -> None:
        self.kernel, self.event = kernel, event
        self.random = random.Random(f"{event.seed} {event.number}")
        self.sizes = SLIDER_SIZES if event.kind == "slider interrupt" else [SIZE]
        self.fault_step = self.random.randrange(STEPS)
        self.hold = kernel.folder / "hold"

    def run(self) -> bool:
        """Inject and check. Tell whether the event left its mark, as a late or idle one does not."""
        for name in ("hook.log", "worker.log"):
            (self.kernel.folder / name).write_text("")
        inject = {
            "interrupt": lambda: self._interrupt(1),
            "five interrupts": lambda: self._interrupt(5),
            "slider interrupt": self._interrupt_slider,
            "kill": self._kill,
        }
        inject.get(self.event.kind, lambda: self.kernel.run(self._cell()))()
        self.hold.unlink(missing_ok=True)
        kept = self._check_rows()
        begun = len(self._log("worker.log"))
        self.kernel.run(f"soak.run(n={self.sizes});")
        rows = self._check_rows()
        assert len(rows) == len(self.sizes) * STEPS * len(VARIANTS), f"Resuming left {len(rows)} rows."
        finished = {tuple(row[:2]) for row in kept} - disturbed_states(kept)
        again = {tuple(state) for state in self._log("worker.log")[begun:]} & finished
        assert not again, f"Finished states were measured again: {again}"
        failed = [row for row in rows if row[3] != "ok"]
        self._check_failures(failed)
        self.kernel.wait_until(self._has_only_workers, "stray processes to end")
        return len(kept) < len(rows) or any("SIGKILL" in row[4] for row in rows) or bool(failed)

    def _cell(self) -> str:
        kind, number = self.event.kind, self.event.number
        return CELL.format(
            size=SIZE,
            last_step=STEPS - 1,
            last_state=(self.sizes[-1], STEPS - 1),
            number=number,
            # An edit gives the event a compiler to hit.
            edit=number + 1 if self.random.random() < 0.15 else 0,
            kernel_fault=_KERNEL_FAULTS.get(kind, 0),
            exits=kind == "exit",
            fault_step=self.fault_step,
            # A later launch faults in a round that both variants share.
            launch=self.random.choice([1, 1, self.random.randint(3, 8)]),
        )

    def _start(self, may_finish: bool) -> Cell:
        if not may_finish:
            self.hold.touch()
        cell = self.kernel.submit(self._cell())
        self._await_moment(0, STEPS if may_finish else STEPS - 1, cell)
        return cell

    def _await_moment(self, entries_before: int, most_states: int, cell: Cell | None = None) -> None:
        """Wait for some states and a little more. Before the first and after the last, more goes on."""
        states = self.random.choice([0, most_states, *self.random.choices(range(most_states), k=3)])
        wanted = entries_before + 1 + states * len(VARIANTS)
        self.kernel.wait_until(
            lambda: len(self._log("hook.log")) >= wanted or (cell and cell.ended), f"{states} states"
        )
        self.kernel.sleep(self.random.random() ** 2 * (0.2 if states in (0, STEPS) else 0.01))

    def _interrupt(self, times: int) -> None:
        may_finish = self.random.random() < 0.25
        cell = self._start(may_finish)
        for _ in range(times):
            self.kernel.interrupt()
            self.kernel.sleep(self.random.random() ** 2 * 0.1 if times > 1 else 0)
        self.kernel.finish(cell)
        if not (may_finish and cell.status == "ok"):
            said = cell.traceback
            assert cell.error_name == "Interrupted", f"The cell ended as {cell.status}: {said} {cell.stderr}"
            assert len(said) <= 1, f"More than one line: {said}"
        assert not cell.stdout + cell.stderr, f"Stray output: {cell.stdout + cell.stderr}"

    def _interrupt_slider(self) -> None:
        self.kernel.run(self._cell())
        self.hold.touch()
        before = len(self._log("hook.log"))
        self.kernel.slide("n", 0, len(self.sizes) - 1)
        self._await_moment(before, (len(self.sizes) - 1) * STEPS - 1)
        self.kernel.interrupt()
        self.kernel.wait_until(lambda: "ended" in self._log("hook.log")[before:], "the slider's sweep to end")

    def _kill(self) -> None:
        cell = self._start(may_finish=False)
        # The oldest is at work, and the newest is the spare.
        victims = self.random.choice([slice(1), slice(1), slice(1), slice(-1, None), slice(None)])
        for worker in self.kernel.workers()[victims]:
            kill(worker)
        self.hold.unlink()
        assert self.kernel.finish(cell).status == "ok", f"A kill ended the cell: {cell.traceback}"

    def _check_rows(self) -> list[list]:
        df, journal = self.kernel.value(
            f"[entries(soak.df), entries(soak.history.query('_event == {self.event.number}'))]"
        )
        logged = [entry for entry in self._log("hook.log") if isinstance(entry, list)]
        disturbed = disturbed_states(logged)
        once = [tuple(row[:3]) for row in logged if tuple(row[:2]) not in disturbed]
        assert len(set(once)) == len(once), f"A row is doubled: {logged}"
        latest = {tuple(row[:3]): row for row in logged}.values()
        for name, rows, wanted in (("DataFrame", df, latest), ("journal", journal, logged)):
            assert sorted(rows) == sorted(wanted), f"The {name} has {sorted(rows)}, but the log has {logged}."
        begun = [tuple(state) for state in self._log("worker.log")]
        lost = set(begun) - set(begun[-1:]) - {tuple(row[:2]) for row in df}
        assert not lost, f"The worker went past states that have no rows: {lost}"
        return df

    def _check_failures(self, failed: list[list]) -> None:
        kind, step = self.event.kind, self.fault_step
        if kind == "kill":
            is_right = len({row[1] for row in failed}) <= 1 and all("SIGKILL" in row[4] for row in failed)
        else:
            wanted = {
                "null write": [[step, "shaky", "error"]],
                "endless kernel": [[step, "shaky", "timeout"]],
                "exit": [[step, variant, "error"] for variant in VARIANTS],
            }
            is_right = [row[1:4] for row in failed] == wanted.get(kind, [])
        assert is_right, f"The wrong rows failed: {failed}"

    def _has_only_workers(self) -> bool:
        workers = self.kernel.workers()
        return len(workers) <= 2 and set(self.kernel.offspring()) <= set(workers)

    def _log(self, name: str) -> list:
        *lines, _unfinished = (self.kernel.folder / name).read_text().split("\n")
        return list(map(json.loads, lines))


def plan(count: int, seed: int) -> list[Event]:
    """Return `count` events, with every kind among the first."""
    kinds = [*WEIGHTS, *random.Random(seed).choices(list(WEIGHTS), list(WEIGHTS.values()), k=count)]
    return [Event(seed, number, kind) for number, kind in enumerate(kinds[:count])]


def soak(events: Sequence[Event], folder: Path, **variables: str) -> tuple[Counter, list[str]]:
    """Return how many events of each kind left their mark, and the failures."""
    marks, failures, waiting = Counter(), [], list(events)
    while waiting:
        # A failure may have spoilt the kernel, so the remaining events get a new one.
        with Kernel(folder / f"from-{waiting[0].number}", _PATIENCE_S, **variables) as kernel:
            kernel.run(PRELUDE)
            try:
                while waiting:
                    event = waiting.pop(0)
                    marks[event.kind] += Trial(kernel, event).run()
                kill(kernel.process)
                kernel.wait_until(lambda: not kernel.offspring(), "the workers to die with the kernel")
            except AssertionError as failure:
                failures.append(f"Event {event.number} ({event.kind}): {failure}")
                print(failures[-1][:2000], flush=True)
    return marks, failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="kernels that run side by side")
    arguments = parser.parse_args()
    events, jobs, started = plan(arguments.events, arguments.seed), arguments.jobs, time.monotonic()
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(jobs) as pool:
        shares = [
            pool.submit(soak, events[job::jobs], Path(folder), NBBENCH_CACHE_DIR=f"{folder}/cache")
            for job in range(jobs)
        ]
        with Kernel(Path(folder)) as kernel:
            print("On", kernel.value("__import__('nbbench').devices()[0].name"), flush=True)
        results = [share.result() for share in shares]
    marks = sum((marks for marks, _ in results), Counter())
    failures = sum(len(failures) for _, failures in results)
    for kind, count in Counter(event.kind for event in events).items():
        print(f"{kind:<18}{count:>4} injected,{marks[kind]:>4} cut a sweep short or marked a row")
    seconds = time.monotonic() - started
    print(f"{len(events)} events, seed {arguments.seed}, {seconds:.0f} s: {failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
