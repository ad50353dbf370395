"""The CPU's check traces memory accesses: faults get their lines, and right idioms are left alone."""

import pytest
from kernels import cell, kinds, notes, only_row

import nbbench

START = """%%nbbench -a n=1000 --no-batch --timeout 0.001
__global__ void k(const float* x, float* y, int* count, int n) {
    __shared__ float s[256]; const int t = threadIdx.x, i = blockIdx.x * 256 + t;
"""
COPY = "if (i < n) y[i] = x[i];"
PYTHON = "x, y, count, grid, block = randn(n), empty(n), zeros(4, dtype='int'), 4, 256\nexpect(y, x)\n"


@pytest.fixture
def row_of(run_cpu_cell):
    """The body starts on line 4. The output is right, unless the body spoils it."""

    def run(body, above="", python=PYTHON):
        text = START.replace("__global__", above + " __global__")
        return only_row(run_cpu_cell(f"{text}{body}\n{COPY} }}\n--- python\n{python}"))

    return run


RIGHT = {
    "atomics": "atomicAdd(count, 1); atomicMax(count + 1, i);",
    "the same value from all": "count[0] = 7; s[0] = 1; if (s[0] != 1) count[1] = 1;",
    "a flag that any thread raises": "if (i < n && x[i] > 0) count[0] = 1;",
    "a barrier": "s[t] = t; __syncthreads(); if (s[255 - t] < 0) __trap();",
    "threads that have left": """
        s[t] = t; if (t >= 250 && i >= n) return; __syncthreads(); if (s[255] < 0) __trap();""",
    "a warp's barrier": "s[t] = t; __syncwarp(); float v = s[t ^ 1]; __syncwarp(); s[t] = v;",
    "barriers of overlapping lanes": """
        if (t == 0) s[0] = 1;
        if (t < 2) __syncwarp(3);
        if (t == 1 || t == 2) __syncwarp(6);
        if (t == 2 && s[0] != 1) __trap();""",
    "tiles of cooperative groups": """
        auto tile = cooperative_groups::tiled_partition<8>(cooperative_groups::this_thread_block());
        s[t] = t; tile.sync(); if (s[t ^ 7] < 0) __trap();""",
    "volatile": "volatile float* v = s; v[t] = t; if (v[t ^ 1] < -1) __trap();",
    "a loop of compare and swap": """
        int old = *count, assumed;
        do { assumed = old; old = atomicCAS(count, assumed, assumed + 2); } while (old != assumed);""",
    "a look before an atomic": "if (i > *count) atomicMax(count, i);",
    "the last block finishes": """
        __shared__ bool is_last;
        if (t == 0 && blockIdx.x < 3) count[1 + blockIdx.x] = 5;
        __threadfence(); __syncthreads();
        if (t == 0) is_last = atomicAdd(count, 1) == 3;
        __syncthreads();
        if (is_last && t < 3 && count[1 + t] != 5) __trap();""",
    "a lock": """
        if (t == 0) {
            while (atomicCAS(count, 0, 1)) {}
            __threadfence(); count[1] += 1; __threadfence();
            atomicExch(count, 0);
        }""",
    "neighbouring bytes": """
        __shared__ char bytes[256]; bytes[t] = t + 1; __syncthreads(); if (bytes[0] != 1) __trap();""",
    "a sum that one thread keeps": """
        if (t == 0) s[0] = 0;
        for (int j = 0; j < n; j += 100) if (t == 0) s[0] += x[j];
        __syncthreads(); if (s[0] > 99) __trap();""",
    "a read in a branch": "if (t == 0) s[0] = 1; float v = 0; if (t == 0) v = s[0]; if (v > 1) __trap();",
    "local arrays": """
        float own[8]; for (int j = 0; j < 8; ++j) own[(j + t) % 8] = j; if (own[n % 8] < 0) __trap();""",
    "vectors": "if (i < n / 4) { float4 v = ((const float4*)x)[i]; if (v.w > 99) __trap(); }",
    "shared halves": """
        __shared__ half h[256], tile[16][16]; h[t] = tile[t / 16][t % 16] = t; __syncthreads();
        if (float(h[255 - t]) != float(tile[15 - t / 16][15 - t % 16])) __trap();""",
    "shared structs with a constructor": """
        struct V { float a; __device__ V() {} }; __shared__ V v[256];
        v[t].a = t; __syncthreads(); if (v[255 - t].a < 0) __trap();""",
    "a histogram in shared memory": """
        s[t] = 0; __syncthreads(); atomicAdd(s + t % 7, 1.0f); __syncthreads(); if (s[t] < 0) __trap();""",
    "a volatile sum of a warp": """
        volatile float* v = s; v[t] = t; __syncthreads(); if (t < 32) v[t] += v[t + 32];""",
    "a lock on volatile data": """
        volatile int* v = count;
        if (t == 0) { while (atomicCAS(count, 0, 1)) {} v[1] += 1; atomicExch(count, 0); }""",
    "a look before raising a flag": "if (!*count) atomicExch(count, 1);",
    "printf": 'if (i == 0) printf("once\\n");',
}


@pytest.mark.parametrize("body", RIGHT.values(), ids=RIGHT)
def test_right_kernel_passes(row_of, body):
    row = row_of(body)
    assert (row["status"], row["check"], row["message"]) == ("ok", "passed", "")


WRONG = {
    "a sum without atomics": (
        "\n*count += 1;",
        "failed",
        "line 5: A race: thread 1 of block 0 updates count[0], which thread 0 of block 0 writes",
    ),
    "one sum for each block": (
        "if (t == 0) count[1] += 1;",
        "failed",
        "thread 0 of block 3 updates count[1]",
    ),
    "a histogram in shared memory": (
        "s[t] = 0; __syncthreads();\ns[t % 4] += 1; __syncthreads(); if (s[0] < 0) __trap();",
        "failed",
        "line 5: A race: thread 4 of block 0 updates s[0]",
    ),
    "no barrier before a read": (
        "s[t] = 1;\nif (s[t ^ 32] < 0) __trap();",
        "weak",
        "on line 4, with nothing to order the two. Put __syncthreads() between them.",
    ),
    "no barrier before a write": (
        "s[t] = 1; __syncthreads(); if (s[0] < 0) __trap();\nif (t == 99) s[0] = 2;",
        "weak",
        "line 5: A race: thread 99 of block 0 writes s[0], which thread 0 of block 0 reads on line 4",
    ),
    "a warp's barrier between warps": (
        "s[t] = 1; __syncwarp(); if (s[t ^ 32] < 0) __trap();",
        "weak",
        "A race",
    ),
    "no barrier before atomics": ("if (t == 0) s[0] = 0;\natomicAdd(s, 1.0f);", "weak", "writes on line 4"),
    "a reset by one block": (
        "if (i == 0) *count = 0;\n__syncthreads(); atomicAdd(count, 1);",
        "weak",
        "any order",
    ),
    "no barrier after atomics": (
        "s[t] = 0; __syncthreads(); atomicAdd(s + 200, 1.0f);\nif (t == 0 && s[200] < 0) __trap();",
        "weak",
        "thread 1 of block 0 atomically updates s[200], which thread 0 of block 0 reads",
    ),
    "an exchange in place of a maximum": (
        "if (i > *count) atomicExch(count, i);",
        "failed",
        "updates get lost",
    ),
    "a fence that no signal follows": (
        "if (t == 0) { atomicAdd(count, 1); count[1] += 1; __threadfence(); }",
        "failed",
        "updates count[1]",
    ),
    "zeroing by all before atomics": (
        "s[0] = 0;\natomicAdd(s, 1.0f);",
        "weak",
        "atomically updates on line 5",
    ),
    "the members of a misaligned vector": (
        "const float4* v = (const float4*)(x + 1);\nif (v->x + v->y + v->z + v->w > 99) __trap();",
        "weak",
        "line 5: A misaligned pointer: thread 0 of block 0 takes x[1] for a type whose address must be",
    ),
    "a volatile sum": (
        "((volatile int*)count)[t % 2] += 1;",
        "weak",
        "thread 2 of block 0 updates count[0]",
    ),
    "no barrier in a warp": ("if (t < 32) { s[t] = 1; if (s[t ^ 1] < 0) __trap(); }", "weak", "__syncwarp()"),
    "a read past shared halves": (
        "__shared__ half h[256]; h[t] = 1; __syncthreads(); if (float(h[t + 1]) > 1e38f) *count = 1;",
        "failed",
        "A read past the end of h, which has 256 elements: thread 255",
    ),
    "different values": ("count[0] = i + 1;", "weak", "Either value may remain"),
    "a read past the end": (
        "s[t] = x[i]; __syncthreads(); if (s[0] > 99) __trap();",
        "failed",
        "line 4: A read past the end of x, which has 1,000 elements: thread 232 of block 3 reaches x[1000].",
    ),
    "a read before the start": ("if (i < n && x[i - 1] > 99) __trap();", "failed", "reaches x[-1]"),
    "a vector that sticks out": (
        "if (i == 0 && ((const float4*)x)[n / 4].x > 99) __trap();",
        "failed",
        "x[1000]",
    ),
    "a read past shared memory": (
        "s[t] = 1; __syncthreads(); if (s[t + 1] > 1e38f) *count = 1;",
        "failed",
        "A read past the end of s, which has 256 elements: thread 255",
    ),
    "a write past the end": ("y[i] = 0;", "error", "line 4: A write past the end of y"),
    "a write far past the end": (
        "\nif (i == 5) y[100 * n] = 0;",
        "error",
        "line 5: A write past the end of y",
    ),
    "a write past shared memory": ("s[2 * t] = 1; __syncthreads(); *count = s[0];", "error", "thread 128"),
    "a wild pointer": (
        "if (i == 9) y[1ll << 44] = 0;",
        "error",
        "line 4: An illegal memory access, far outside",
    ),
    "a misaligned vector": ("if (i == 0) *(float2*)(y + 1) = *(const float2*)x;", "error", "misaligned"),
}


@pytest.mark.parametrize(("body", "outcome", "words"), WRONG.values(), ids=WRONG)
def test_fault_gets_its_line_though_the_output_is_right(row_of, body, outcome, words):
    row = row_of(body)
    assert outcome == (row["status"] if outcome == "error" else row["check"]), row["message"]
    assert words in row["message"]


def test_race_counts_without_an_expect(row_of):
    python = PYTHON.replace("expect(y, x)", "")
    assert row_of("*count += 1;", python=python)["status"] == "wrong"
    assert row_of("s[t] = 1; if (s[t ^ 32] < 0) __trap();", python=python)["check"] == "differs"


def test_line_is_that_of_the_access_in_a_header(row_of, tmp_path):
    (tmp_path / "größe.h").write_text("\n\n__device__ void bump(int* p) { *p += 1; }")
    assert row_of("bump(count);", above='#include "größe.h"\n')["message"].startswith(
        "größe.h, line 3: A race"
    )


def test_trace_sees_the_values_of_device_variables(row_of):
    body, above = "if (i == 0 && x[n - 1 + offset - 7] > 99) __trap();", "__constant__ int offset = 99;"
    assert row_of(body, above, PYTHON + "constant('offset', 7)")["check"] == "passed"
    assert "x[1000]" in row_of(body, above, PYTHON + "constant('offset', 8)")["message"]


@pytest.mark.parametrize(
    "above",
    [
        "__constant__ float w[1024], after[4];",
        "static __device__ float w[1024] = {1}, after[4] = {1};",
        "namespace own { __device__ float w[1024], after[4]; } using namespace own;",
    ],
)
def test_overrun_of_a_device_variable_is_found(row_of, above):
    body = "if (w[i + {}] + after[0] > 1e38f) *count = 1;"
    assert row_of(body.format(0), above)["check"] == "passed"
    assert (
        "line 4: A read past the end of w, which has 1,024 elements"
        in row_of(body.format(1), above)["message"]
    )


def test_wrong_row_that_depends_on_convergence_says_that_the_emulator_may_be_to_blame(row_of):
    body = "for (int j = 0; j < 2; ++j) if (t % 2 == j && __activemask() == ~0u) return;"
    assert "it may be right on a GPU" in row_of(body)["message"]
    assert "on a GPU" not in row_of("if (t % 2) return;")["message"]


def test_shared_halves_outside_a_kernel_are_no_race(row_of):
    body = "h[t] = t; __syncthreads(); if (float(h[255 - t]) < 0) __trap();"
    assert row_of(body, "__shared__ half h[256];")["check"] == "passed"


@pytest.mark.parametrize("made", ["zeros(n - 1)", "xp.zeros(n - 1, 'float32')"])
def test_overrun_of_an_array_that_a_function_makes_is_found(row_of, made):
    python = PYTHON + f"variant('f', lambda: k[4, 256](x, y, {made}.view('int32'), n))"
    row = row_of("if (i < n && count[i] == 7) *y = 0;", python=python)
    assert "A read past the end of count, which has 999 elements" in row["message"]


def test_launch_with_other_arguments_is_traced_too(row_of):
    python = PYTHON.replace(
        "expect(y, x)", "variant('f', lambda: [k[4, 256](each, y, count, n) for each in (x, y)])"
    )
    row = row_of("if (i && i < n) y[i] = x[i - 1] + 1; return;", python=python)
    assert (row["check"], row["message"].count("A race")) == ("differs", 1)


def test_overrun_of_another_librarys_array_is_found(row_of):
    python = PYTHON.replace("randn(n)", "randn(n) + 1")
    assert "x[1000]" in row_of("if (i <= n && x[i] > 1e38f) *count = 1;", python=python)["message"]


def test_halo_of_a_view_is_no_overrun(row_of):
    python = PYTHON.replace("randn(n)", "np.pad(randn(n), 1)[1:-1]")
    assert row_of("if (i < n && x[i - 1] + x[i + 1] > 99) __trap();", python=python)["check"] == "passed"


def test_last_block_of_a_large_grid_is_traced(run_cpu_cell):
    bench = run_cpu_cell(
        """%%nbbench -a n=4000001 --no-batch --timeout 0.001
        __global__ void k(const float* x, float* y, int n) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) y[i] = x[i + 1];
        }"""
    )
    assert "thread 0 of block 15625 reaches x[4000001]" in only_row(bench)["message"]


def test_later_launch_of_a_function_is_traced_on_what_the_first_left(run_cpu_cell):
    bench = run_cpu_cell(
        """%%nbbench
        __global__ void point(int* place) { *place += 8; }
        __global__ void follow(const int* place, float* y) { y[*place] = 1; }
        --- python
        place, y = zeros(1, dtype="int"), zeros(8)
        variant("both", lambda: (point[1, 1](place), follow[1, 1](place, y)))"""
    )
    assert "reaches y[8]" in only_row(bench)["message"]


def test_missing_tool_is_noted(run_cpu_cell, tmp_path, monkeypatch):
    script = tmp_path / "old-compiler"
    script.write_text('#!/bin/sh\n[ "$1" = --version ] && echo "g++ (GCC) 9.4.0" && exit\nexec g++ "$@"\n')
    script.chmod(0o755)
    monkeypatch.setenv("CXX", str(script))
    bench = run_cpu_cell(f"{START}{COPY} }}\n--- python\n{PYTHON}")
    assert ("untraced" in kinds(bench), "g++ 11" in notes(bench)) == (True, True)


@pytest.mark.parametrize("floats", [4096, 8192, 11000])
@pytest.mark.parametrize(("name", "index"), [("a", "FLOATS"), ("z", "FLOATS"), ("a", "-1"), ("z", "-1")])
def test_overrun_of_a_large_shared_array_is_found_whatever_lies_beside_it(row_of, floats, name, index):
    body = f"__shared__ float {name}[FLOATS]; s[t] = {name}[t] = 1;"
    body += f"if ({name}[n - 1000 + {index}] > 9) *count = 1;"
    row = row_of(body, f"constexpr int FLOATS = {floats};")
    assert row["check"] == "failed"
    assert f"of {name}, which has {floats:,} elements" in row["message"]


@pytest.mark.parametrize("index", [256, -1])
@pytest.mark.parametrize(
    "above",
    [
        'extern "C" { __shared__ float z[256]; }',
        "namespace own { __shared__ float z[256]; } using namespace own;",
        "struct V { float a = 1; __device__ operator float() const { return a; } }; __shared__ V z[256];",
    ],
)
def test_overrun_of_a_shared_array_outside_a_kernel_is_found(row_of, above, index):
    row = row_of(f"if (z[n - 1000 + {index}] > 1e38f) *count = 1;", above)
    assert "of z, which has 256 elements" in row["message"]


# This leaves holes in the heap only between inputs, for the shared variables to land in.
CROWDED_HEAP = """
import ctypes
libc = ctypes.CDLL(None)
libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
libc.mallopt(-3, 1 << 24)  # M_MMAP_THRESHOLD
inputs, holes = [libc.malloc(2000) for _ in range(20_000)], []
for size in range(32_000, 400_000, 4000):
    holes.append(libc.malloc(size))
    inputs += [libc.malloc(2000) for _ in range(16)]
for each in holes:
    libc.free(each)
for each in inputs:
    ctypes.c_float.from_address(each).value = 1
table, y, grid, block, count = asarray(np.uint64(inputs)), zeros(1), 1, 1, len(inputs)
expect(y, np.float32([count]))
"""


def test_memory_that_lies_beside_the_shared_variables_is_no_overrun(run_cpu_cell):
    source = """__global__ void k(const unsigned long long* table, float* y, int count) {
        __shared__ float sum_of_all_the_inputs_in_the_table[1];
        volatile float* sum = sum_of_all_the_inputs_in_the_table;
        *sum = 0;
        for (int i = 0; i < count; ++i) *sum += *(const float*)table[i];
        *y = *sum + 0 * A;
    }\n"""
    df = run_cpu_cell(cell("-D A=[1:6] --no-batch --timeout 0.001", source, CROWDED_HEAP)).df
    nbbench.shutdown()  # No other test should get this worker's heap.
    assert df.check.tolist() == ["passed"] * 6, df.message.tolist()
