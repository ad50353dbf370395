"""Grade KernelBench solutions, and hold each grade against a plain harness.

Usage: python benchmarks/grading.py PROBLEMS SOLUTIONS [--backend cpu] [--csv FILE] [--only grade|plain]

The solutions are graded twice. The second time shows what one costs once it is built. The plain harness uses
none of nbbench's checks or timing: torch.allclose on one set of inputs, and a loop between two waits.
With --only, the halves can run apart. They meet in the CSV file.
"""

import argparse
import contextlib
import fcntl
import json
import subprocess
import sys
import tempfile
import time
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd

import nbbench
from nbbench._benchmark.grading.pairing import pairs_in
from nbbench._system.installation import usable_cores
from nbbench._worker.posing.extensions import take_over

CALLS, LOOP_S = 200, 0.2
PLAIN_LIMIT_S = 400
# Two speed-ups that differ by more than this need an explanation.
AGREEMENT = 1.15


def module_at(path):
    module = sys.modules[path.stem] = types.ModuleType(path.stem)
    module.__file__ = str(path)
    exec(compile(path.read_text(), path, "exec"), vars(module))
    return module


def loop_time(call, wait):
    for _ in range(3):
        call()
    wait()
    start, count = time.perf_counter(), 0
    while count < CALLS and time.perf_counter() - start < LOOP_S:
        call()
        count += 1
    wait()
    return (time.perf_counter() - start) / count


def plain(problem_path, solution_path, device, arch, lock_path):
    """It only borrows nbbench's cache of extensions, so that nothing is built twice."""
    import torch

    take_over(arch)
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    problem = module_at(problem_path)

    def built(kind):
        torch.manual_seed(0)
        arguments = problem.get_init_inputs()
        torch.manual_seed(0)
        return kind(*arguments)

    def run(model):
        model = model.to(device)
        torch.manual_seed(0)
        inputs = [each.to(device) if torch.is_tensor(each) else each for each in problem.get_inputs()]
        with torch.no_grad():
            return model(*inputs).clone(), loop_time(lambda: model(*inputs), wait)

    @contextlib.contextmanager
    def alone():
        with lock_path.open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    # The reference goes first, before the solution can set a flag.
    with alone():
        wanted, reference_s = run(built(problem.Model))
    solution = built(module_at(solution_path).ModelNew)
    with alone():
        got, solution_s = run(solution)
    limit = 1e-2 if wanted.element_size() < 4 else 1e-4
    is_close = got.shape == wanted.shape and torch.allclose(got.to(wanted.dtype), wanted, limit, limit)
    return {"plain": "close" if is_close else "differs", "plain_speedup": reference_s / solution_s}


def plain_in_process(pair, device, folder):
    own = Path(tempfile.mkdtemp(dir=folder))
    command = [sys.executable, Path(__file__).absolute(), "--one", pair.problem, pair.solution]
    command += [device.backend, device.arch]
    try:
        done = subprocess.run(command, cwd=own, capture_output=True, text=True, timeout=PLAIN_LIMIT_S)
    except subprocess.TimeoutExpired:
        return {"plain": "timeout"}
    if done.returncode:
        return {"plain": "error", "plain_message": done.stderr.strip().rpartition("\n")[2]}
    return json.loads((own / "plain.json").read_text())


def grade(arguments):
    for words in "With its builds", "Once built":
        start = time.perf_counter()
        df = nbbench.grade(
            arguments.problems, arguments.solutions, backend=arguments.backend, no_journal=True
        )
        print(
            f"{words}: {(time.perf_counter() - start) / df.solution.nunique():.1f} s a solution", flush=True
        )
        df.to_csv(arguments.csv, index=False)


def compare(arguments):
    pairs = pairs_in(arguments.problems.absolute(), arguments.solutions.absolute())
    device = next(each for each in nbbench.devices() if each.backend == arguments.backend)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(max(usable_cores() // 4, 1)) as threads:
        found = threads.map(lambda pair: plain_in_process(pair, device, folder), pairs)
        plains = pd.DataFrame(list(found), index=[pair.name for pair in pairs])
    df = pd.read_csv(arguments.csv).join(
        plains.reindex(columns=["plain", "plain_speedup", "plain_message"]), "solution"
    )
    shown = ["solution", "status", "check", "plain", "speedup", "loop_speedup", "plain_speedup"]
    print(df[shown].to_string(index=False, float_format="{:.2f}".format))
    ratio = df.loop_speedup / df.plain_speedup
    other_grade = (df.check == "passed") != (df.plain == "close")
    other_speed = (ratio > AGREEMENT) | (ratio < 1 / AGREEMENT)
    print(
        f"\nOf {len(df)}, {other_grade.sum()} disagree on the grade, and {other_speed.sum()} on the speed-up."
    )
    for row in df[other_grade].fillna("").itertuples():
        print(f"{row.solution}: {row.message[:400]} {row.plain_message}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", type=Path)
    parser.add_argument("solutions", type=Path)
    parser.add_argument("--backend", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--csv", default=Path(tempfile.gettempdir(), "grades.csv"))
    parser.add_argument("--only", choices=["grade", "plain"])
    arguments = parser.parse_args()
    if arguments.only != "plain":
        grade(arguments)
    if arguments.only != "grade":
        compare(arguments)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        found = plain(Path(sys.argv[2]), Path(sys.argv[3]), *sys.argv[4:], Path("../lock"))
        Path("plain.json").write_text(json.dumps(found))
    else:
        main()
