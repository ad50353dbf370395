"""What only the emulator does: it explains faulty kernels, exposes races, and refuses GPU-only code."""

import pytest

from nbbench._backends.cpu.compiler import HostCompiler, find_compiler
from nbbench._model.errors import BackendError, CompileError


def outcomes(bench):
    return {row.variant: (row.status, row.message) for row in bench.df.itertuples()}


FAULTS = """\
%%nbbench
__global__ void asserts(int* out) { __syncthreads(); assert(blockIdx.x + threadIdx.x < 64); }
__global__ void traps(int* out) { if (threadIdx.x == 9) __trap(); }
__global__ void splits(int* out) {
    if (threadIdx.x < 40) __syncthreads();
    else __syncthreads();
}
__global__ void deadlocks(int* out) {
    if (threadIdx.x < 16) out[0] = __shfl_sync(0xffffffff, 1, 0);
    __syncthreads();
}
__global__ void leaves_itself_out(int* out) { __syncwarp(0xffff); }
__global__ void overruns(int* out) { extern __shared__ int values[]; values[threadIdx.x] = 1; }
__global__ void uses_ptx(int* out) {
    asm volatile("mov.u32 %0, %%laneid; // :)"
                 : "=r"(out[0]));
}
__global__ void syncs_grid(int* out) { cooperative_groups::this_grid().sync(); }
__global__ void works(int* out) { out[0] = __syncthreads_count(1); }
--- python
grid, block, shared, out = 2, 64, 128, zeros(1, dtype="int")
expect(out, np.int32([64]))
"""


def test_faults_name_their_line_and_thread_and_leave_other_kernels_running(run_cpu_cell):
    results = outcomes(run_cpu_cell(FAULTS))
    assert results.pop("works")[0] == "ok"
    wanted = {
        "asserts": "line 2, block 1, thread 63: assertion failed: blockIdx.x + threadIdx.x < 64",
        "traps": "line 3, block 0, thread 9: the kernel called __trap()",
        "splits": "line 6, block 0, thread 40: this thread is at __syncthreads() while others wait at the "
        "barrier on line 5",
        "deadlocks": "line 9, block 0, thread 0: deadlock. This warp function waits for the lanes 0xffff0000 "
        "of its mask, which wait on line 10",
        "leaves_itself_out": "line 12, block 0, thread 16: the mask 0x0000ffff leaves out",
        "overruns": "line 13: A write past the end of the dynamic shared memory, which has 128 bytes",
        "uses_ptx": "line 15: The CPU backend cannot run inline PTX. This code needs a GPU.",
        "syncs_grid": "line 18: The CPU backend cannot run a barrier for the whole grid.",
    }
    assert results.keys() == wanted.keys()
    for name, (status, message) in results.items():
        assert status == "error"
        assert wanted[name] in message


RACES = """\
%%nbbench
template <bool WAIT>
__device__ void shift(int* out) {
    __shared__ int values[64];
    values[threadIdx.x] = 0;
    __syncthreads();
    values[threadIdx.x] = 1;
    if (WAIT) __syncthreads();
    out[threadIdx.x] = values[threadIdx.x ? threadIdx.x - 1 : 0];
}
__global__ void synchronised(int* out) { shift<true>(out); }
__global__ void missing_barrier(int* out) { shift<false>(out); }
__global__ void last_block_wins(int* out) { out[threadIdx.x] = blockIdx.x; }
--- python
grid, block, out = 2, 64, zeros(64, dtype="int")
expect(out, np.ones(64, np.int32))
"""


def test_kernels_that_are_right_in_only_one_order_are_reported_as_races(run_cpu_cell):
    results = outcomes(run_cpu_cell(RACES))
    assert {name: (status, "Likely a race" in message) for name, (status, message) in results.items()} == {
        "synchronised": ("ok", False),
        "missing_barrier": ("wrong", True),
        "last_block_wins": ("wrong", True),
    }


OVERFLOW = """\
%%nbbench -a depth=[100,800]
__device__ __noinline__ int descend(int depth) {
    volatile char frame[1024];
    frame[depth] = 1;
    return depth ? descend(depth - 1) + frame[depth] : 0;
}
__global__ void recurse(int* out, int depth) {
    __syncthreads();
    if (threadIdx.x == 5) out[0] = descend(depth);
}
--- python
grid, block, out = 1, 32, zeros(1, dtype="int")
"""


def test_stack_overflow_is_an_error_and_not_a_write_to_another_threads_stack(run_cpu_cell):
    assert run_cpu_cell(OVERFLOW).df.status.tolist() == ["ok", "error"]


LIMITS = """\
%%nbbench -a shared=[232448,232449]
__global__ void last_byte(int* out) {
    extern __shared__ char bytes[];
    bytes[232447] = 1;
    out[0] = bytes[232447];
}
--- python
grid, block, out = 1, 1, zeros(1, dtype="int")
"""


def test_dynamic_shared_memory_ends_at_227_kib(run_cpu_cell):
    df = run_cpu_cell(LIMITS).df
    assert df.status.tolist() == ["ok", "error"]
    assert "232448" in df.message[1].replace(",", "")


@pytest.mark.parametrize(
    ("include", "statement", "feature"),
    [
        ("mma.h", "nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> f;", "tensor cores"),
        ("cub/cub.cuh", "__shared__ cub::BlockReduce<int, 256>::TempStorage storage;", "CUB"),
        ("cuda/atomic", "cuda::atomic_ref<float>(*x).store(1);", "libcu++"),
        ("cooperative_groups.h", "cooperative_groups::this_cluster().sync();", "clusters"),
    ],
)
def test_gpu_only_libraries_say_that_they_need_a_gpu(run_cpu_cell, include, statement, feature):
    with pytest.raises(CompileError, match="needs a GPU") as error:
        run_cpu_cell(f"%%nbbench\n#include <{include}>\n__global__ void k(float* x) {{ {statement} }}")
    assert feature in str(error.value)
    assert "line 3" in str(error.value)


def test_function_without_a_definition_is_named(run_cpu_cell):
    with pytest.raises(CompileError, match=r"lost\(int\)"):
        run_cpu_cell("%%nbbench\n__device__ int lost(int);\n__global__ void k(int* x) { x[0] = lost(1); }")


def test_missing_compiler_names_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    assert find_compiler() is None
    with pytest.raises(BackendError, match=r"apt install g\+\+|xcode-select"):
        _ = HostCompiler().description


def test_wrong_cxx_is_named_and_not_passed_over(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler --flag")
    with pytest.raises(BackendError, match="CXX is 'no-such-compiler --flag'"):
        _ = HostCompiler().description
