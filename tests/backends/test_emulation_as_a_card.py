"""The emulator passes nothing that a card would refuse or get wrong, and says what the mistake is."""

import pytest
from kernels import cell, elementwise, only_row

from nbbench import CompileError, InputError
from nbbench._backends.cpu.compiler import obstacle_to_tracing

QUICK = "--no-batch --timeout 0.001"
START = "const int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;"
ARRAYS = "x, y, grid, block = randn(256), empty(256), 2, 128\n"


@pytest.fixture
def row_of(run_cpu_cell):
    """The body starts on line 3."""

    def run(body, python="expect(y, x)", options="", head="__global__ void"):
        source = f"{head} k(const float* x, float* y) {{ {START}\n{body} }}\n"
        return only_row(run_cpu_cell(cell(f"{QUICK} {options}", source, ARRAYS + python)))

    return run


@pytest.fixture
def nvrtc():
    pytest.importorskip("nbbench._backends.cuda.nvrtc", exc_type=ImportError)


@pytest.fixture
def tracer():
    if obstacle := obstacle_to_tracing():
        pytest.skip(obstacle)


@pytest.mark.parametrize(
    "head", ["__global__ void", 'extern "C" __global__ void', "template <int = 0> __global__ void"]
)
@pytest.mark.parametrize("kind", ["float", "int"])
def test_static_shared_memory_does_not_start_as_zeros(row_of, head, kind):
    body = f"__shared__ {kind} s[128]; if (t < 100) s[t] = 0; __syncthreads(); y[i] = x[i] + s[t];"
    row = row_of(body, head=head)
    assert row["status"] == "wrong"
    assert "never written" not in row["message"]
    assert row_of(body.replace("100", "128"), head=head)["check"] == "passed"


@pytest.mark.parametrize(
    ("expression", "options", "check"),
    [
        ("__powf(x[i], 2.f)", "", "failed"),
        ("powf(x[i], 2.f)", "", "passed"),
        ("powf(x[i], 2.f)", "-X --use_fast_math", "failed"),
        ("pow(x[i], 2.f)", "-X --use_fast_math", "failed"),
        ("pow(x[i], 2)", "-X --use_fast_math", "passed"),
        ("powf(fabsf(x[i]), 2.f)", "-X --use_fast_math", "passed"),
        ("__expf(2 * __logf(fabsf(x[i])))", "", "passed"),
        ("x[i] * x[i] * (__sinf(x[i]) * __sinf(x[i]) + __cosf(x[i]) * __cosf(x[i]))", "", "passed"),
        ("x[i] * x[i] + __sinf(1e6f + t) - sinf(1e6f + t)", "", "failed"),
        ("x[i] * x[i] * __fdividef(1e38f, 1e38f)", "", "failed"),
    ],
)
def test_quick_maths_has_a_cards_range(row_of, expression, options, check):
    assert row_of(f"y[i] = {expression};", "expect(y, x * x)", options)["check"] == check


VECTORS = """
{declarations}
s[t] = x[i]; __syncthreads();
if (t < 32) reinterpret_cast<float4*>(y)[blockIdx.x * 32 + t] = reinterpret_cast<float4*>(s)[t];
other[t % 3] = 1; __syncthreads(); if (other[t / 128] != 1) __trap();
"""


@pytest.mark.parametrize(
    ("declarations", "check"),
    [
        ("__shared__ float other[3], s[128];", "weak"),
        ("__shared__ float other[3]; __shared__ __align__(16) float s[128];", "passed"),
        ("__shared__ float other[4], s[128];", "passed"),
    ],
)
def test_shared_variable_is_aligned_only_as_on_a_card(row_of, nvrtc, tracer, declarations, check):
    row = row_of(VECTORS.format(declarations=declarations))
    assert row["check"] == check
    assert check == "passed" or "Declare s with __align__(16)" in row["message"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("__shared__ float s[128 * 128]; s[t * 64] = x[i]; __syncthreads(); y[i] = s[t];", "too much shared"),
        ("__shared__ float s[warpSize]; y[i] = s[0];", "must have a constant value"),
        ("float a[t + 1]; y[i] = a[0];", "must have a constant value"),
    ],
)
def test_what_nvrtc_refuses_is_an_error(row_of, nvrtc, body, words):
    with pytest.raises(CompileError, match=words):
        row_of(body)


def test_launch_is_held_to_the_limits_of_the_kernel_and_the_target(row_of, nvrtc):
    copy = "extern __shared__ float s[]; s[t] = x[i]; y[i] = s[t];"
    large = "shared = 80_000\nexpect(y, x)"
    assert row_of(copy, large, "--arch sm_86")["check"] == "passed"
    assert "limit for this --arch is 65,536" in row_of(copy, large, "--arch sm_75")["message"]
    assert "the 64 threads" in row_of("y[i] = x[i];", head="__global__ void __launch_bounds__(64)")["message"]


@pytest.mark.parametrize(("options", "arch"), [("", 800), ("--arch sm_75", 750), ("--arch sm_90a", 900)])
def test_arch_sets_the_macro(row_of, options, arch):
    assert (
        row_of(f"y[i] = x[i] + __CUDA_ARCH__ - {arch};", "expect(y, x, atol=1e-3)", options)["check"]
        == "passed"
    )


SUM = "y = zeros(1)\nexpect(y, x.sum())"
SWAP = "atomicCAS((int*)y, old, __float_as_int(__int_as_float(old) + x[i]))"


@pytest.mark.parametrize(
    ("body", "check"),
    [
        (f"int old = atomicAdd((int*)y, 0); {SWAP};", "weak"),
        (f"int old = *(volatile int*)y; if ({SWAP} != old) return;", "weak"),
        (
            f"int old = *(int*)y, was; do was = old, old = {SWAP}; while (old != was);",
            "passed",
        ),
        (f"int old = *(volatile int*)y; if ({SWAP} != old) atomicAdd(y, x[i]);", "passed"),
        (
            "__shared__ int s; s = 0; __syncthreads(); atomicCAS(&s, 0, t + 1); atomicAdd(y, x[i]);",
            "passed",
        ),
    ],
)
def test_swap_that_threads_compete_for_must_be_tried_again(row_of, tracer, body, check):
    row = row_of(body, SUM)
    assert row["check"] == check, row["message"]
    assert check == "passed" or "does not try again" in row["message"]


TILES = """__shared__ float tile[2][64]; float sum = 0;
for (int round = 0; round < 2; ++round) {{
    tile[t / 64][t % 64] = x[round * 128 + t];
    {first}
    sum += tile[1][0];
    {second}
}}
y[i] = sum;"""
BARRIER = "__syncthreads();"


def test_race_names_the_element_and_the_place_for_the_barrier(row_of, tracer):
    python = "expect(y, np.full(256, x[64] + x[192]))"
    late = row_of(TILES.format(first=BARRIER, second=""), python)["message"]
    assert "tile[1][0]" in late
    assert "line 5 is in the loop's next round. Put another __syncthreads() after line 7" in late
    assert "volatile" not in late
    assert "Put __syncthreads() between" in row_of(TILES.format(first="", second=BARRIER), python)["message"]
    assert row_of(TILES.format(first=BARRIER, second=BARRIER), python)["status"] == "ok"


def test_barrier_that_some_threads_skip_is_found(row_of, tracer):
    body = "__shared__ float s[128]; s[t] = x[i]; __syncthreads();\n"
    body += "for (int step = 64; step; step /= 2) {{ if (t < step) {{ s[t] += s[t + step]; {} }} {} }}\n"
    body += "if (t == 0) y[blockIdx.x] = s[0];"
    python = "y = empty(2)\nexpect(y, x.reshape(2, 128).sum(1))"
    row = row_of(body.format(BARRIER, ""), python)
    assert row["check"] == "weak"
    assert row["message"].startswith("line 4: Some threads of block 0 never reach this barrier")
    assert row_of(body.format("", BARRIER), python)["check"] == "passed"


def test_element_that_was_never_written_is_said_to_be(row_of):
    assert "[7]: got nan" in (message := row_of("if (i != 7) y[i] = x[i];")["message"])
    assert "never written" in message
    assert "never written" not in row_of("y[i] = i == 7 ? sqrtf(-1 - t) : x[i];")["message"]


@pytest.mark.parametrize("name", ["norm", "tanh", "max", "sqrt"])
def test_kernel_may_have_the_name_of_a_maths_function(run_cell, name):
    bench = run_cell(
        cell(
            "-a n=256",
            elementwise(name, "y[i] = a * x[i]"),
            "x, y, a = randn(n), empty(n), 2.0\nexpect(y, x + x)",
        )
    )
    assert only_row(bench)["check"] == "passed"


def test_block_without_a_grid_is_shown_the_grid(run_cpu_cell):
    source = "__global__ void k(float* y) { y[threadIdx.y] = 1; }\n"
    with pytest.raises(InputError, match=r"grid = cdiv\(width, 32\), cdiv\(height, 8\)"):
        run_cpu_cell(cell("", source, "y, block = empty(8), (32, 8)"))
