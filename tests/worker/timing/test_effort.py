"""A large sweep spends its samples on the configurations that could be the best."""

import math
from types import SimpleNamespace

import pytest
from kernels import cell

from nbbench._model.ctype import ctype
from nbbench._model.job import StateResult, VariantResult
from nbbench._model.options import Options
from nbbench._model.sizes import Workload
from nbbench._worker.plan import Variant
from nbbench._worker.timing.effort import BestTimes

WORK = Workload(inputs=64, elements=64, items=None, flops=None)
FIRST = {"n": 64, "block": 32, "TILE": 1, "T": ctype("float")}
# Each launch takes up to 4% longer, by chance.
NOISY = """
__global__ void spin(long long cycles) {
    const auto start = clock64();
    cycles += cycles / 25 * (start * 2654435761u % 1009) / 1009;
    while (clock64() - start < cycles) {}
}
"""


def best_so_far(state=None, work=WORK, name="v", status="ok", states=101, is_search=False, **options):
    """Return what a variant is told, after `v` has taken 1 s and 2 s in the state `FIRST`."""
    program = SimpleNamespace(kernels=())
    job = SimpleNamespace(
        states=[{}] * states, is_search=is_search, macro_axes=("TILE", "T"), program=program
    )
    times = BestTimes(job)
    for time in 1.0, 2.0:
        result = VariantResult(status, figures={"time_s": time, "clock_hz": math.nan})
        times.learn(FIRST, StateResult({"v": result}, workload=WORK))
    scope = SimpleNamespace(axes=FIRST | (state or {}))
    variant = Variant(name, None)
    times.tell(
        SimpleNamespace(options=Options().updated(options), scope=scope, workload=lambda: work), [variant]
    )
    return variant.best_so_far and variant.best_so_far.time


def test_configurations_of_one_task_share_their_best_time():
    assert best_so_far({"block": 64, "TILE": 2}) == 1.0


@pytest.mark.parametrize(
    "difference",
    [
        {"state": {"n": 65}},
        {"state": {"T": ctype("double")}},
        {"work": WORK._replace(inputs=128)},
        {"work": WORK._replace(flops=1e6)},
        {"name": "other"},
        {"status": "wrong"},
        {"states": 100},
        {"is_search": True},
        {"timeout": 1},
        {"max_noise": 0.4},
        {"min_time": 0.1},
        {"stopping_criterion": "stdrel"},
    ],
    ids=str,
)
def test_nothing_else_is_held_against_a_best_time(difference):
    assert best_so_far(**difference) is None


@pytest.mark.parametrize(("axis", "competes"), [("block", True), ("steps", False)])
def test_noisy_rows_far_behind_get_fewer_samples_and_the_best_gets_all(run_gpu_cell, axis, competes):
    python = f"grid = 1\ncycles = 200_000 if {axis} == 1 else 400_000\n" + "block = 1\n" * (axis != "block")
    df = run_gpu_cell(cell(f"-a {axis}=[1:101] --no-batch", NOISY, python)).df
    margins = df.time_high_s / df.time_s - 1
    assert margins[0] <= 0.0051
    assert margins.max() <= 0.0101
    assert (margins[1:].median() > 0.0051) == competes
