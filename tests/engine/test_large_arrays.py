"""A large array of the notebook's is copied once, and still behaves as a copy."""

import pickle

import numpy as np
import pytest

from nbbench._engine.pickling import sendable
from nbbench._system.parcel import LARGE_BYTES, original_of

LENGTH = LARGE_BYTES // 4
TWICE = """
    %%nbbench twice -a step=[0,1,2] -a n=1000
    __global__ void twice(const float* x, float* y, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = 2 * x[i];
    }
    --- python
    summary("first", float(big[step]))
"""


@pytest.fixture
def big(shell):
    shell.user_ns["big"] = array = np.arange(LENGTH, dtype="f")
    return array


def test_only_a_written_part_counts_as_changed(big):
    copy = sendable(big, "").load()
    address, half = copy.ctypes.data, copy.nbytes // 2
    copy[-1] = -1
    assert (original_of(address, half).data == big[: LENGTH // 2].view("u1")).all()
    assert original_of(address + half, half) is None
    assert original_of(big.ctypes.data, half) is None


def test_parcel_for_another_machine_holds_its_arrays(big):
    parcel = sendable({"big": big}, "")
    sent = pickle.dumps(parcel)
    assert len(parcel.data) < 1000 < big.nbytes < len(sent)
    del parcel
    assert (pickle.loads(sent).load()["big"] == big).all()


def test_array_that_is_only_read_is_never_copied_in_the_worker(run_cell, big):
    df = run_cell(
        TWICE
        + """
    from nbbench._system.parcel import original_of
    x, y = asarray(big[:n]), empty(n)
    baseline("library", lambda: xp.multiply(x, 2, out=y))
    expect(y, 2 * x)
    summary("is_shared", original_of(big.ctypes.data, big.nbytes) is not None)
    """
    ).df
    assert set(df.check) == {"passed"}
    assert df.summary_is_shared.all()


def test_each_state_finds_the_array_as_the_cell_copied_it(run_cell, big):
    bench = run_cell(TWICE + "    big += 1")
    assert list(bench.df.summary_first) == [0, 1, 2]
    big[:] = -1
    assert bench.run(step=[5]).summary_first.item() == 5


def test_kernel_may_update_it_in_place(run_cell, big):
    df = run_cell("""
        %%nbbench add -a step=[1,2]
        __global__ void add(float* big, int step) { big[threadIdx.x] += step; }
        --- python
        grid, block = 1, 32
        expect(big[:32], np.arange(32) + step)
    """).df
    assert list(df.check) == ["passed", "passed"]


def test_answer_that_is_kept_from_it_is_found(run_cell, big):
    df = run_cell("""
        %%nbbench kept
        --- python
        cache, x = {}, randn(100)
        def keeps():
            if not cache:
                cache["head"] = asarray(big[:100])
            return x + cache["head"]
        variant("keeps", keeps)
        variant("honest", lambda: x + asarray(big[:100]))
        expect(x + asarray(big[:100]))
    """).df
    assert list(df.check) == ["weak", "passed"]


def test_large_tensors_arrive_whole(shell, run_cell, backend):
    torch = pytest.importorskip("torch")
    shell.user_ns["big"] = big = torch.arange(LENGTH, dtype=torch.float32, device=backend)
    shell.user_ns["tail"] = big[-8:]
    df = run_cell(
        TWICE + "    big += 1; summary('place', big.device.type); summary('last', float(tail[-1]))"
    ).df
    assert list(df.summary_first) == [0, 1, 2]
    assert (set(df.summary_place), set(df.summary_last)) == ({backend}, {LENGTH})
