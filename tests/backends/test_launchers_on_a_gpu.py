"""Launchers as variants, with real kernels."""

import importlib.util
from pathlib import Path

import pytest
from kernels import SCALE, SCALE_SETUP, SPIN, by_variant, cell, only_row

import nbbench

pytestmark = pytest.mark.nvcc
NVCC = "--compiler nvcc"
DATA = Path(__file__).parent / "data"
ALGORITHMS = (DATA / "algorithms.cu").read_text()
SPINS = (
    SPIN
    + """
#define RUN spin<<<1, 1>>>(cycles)
extern "C" void plain(long long cycles) { RUN; }
extern "C" void given(long long cycles, cudaStream_t stream) { spin<<<1, 1, 0, stream>>>(cycles); }
extern "C" void ends_in_wait(long long cycles) { RUN; cudaDeviceSynchronize(); }
extern "C" void waits(long long cycles) { RUN; cudaDeviceSynchronize(); RUN; }
"""
)


def solve(launch="scale<<<(n + 255) / 256, 256>>>(x, y, a, n)"):
    return f'{SCALE}extern "C" void solve(const float* x, float* y, float a, int n) {{ {launch}; }}\n'


def test_launcher_stands_for_its_kernel_unless_that_is_asked_for(run_gpu_cell):
    row = only_row(run_gpu_cell(cell(f"{NVCC} -a n=1000", solve(), SCALE_SETUP)))
    assert (row["variant"], row["check"], row["message"], row["hot_time_s"] > 0) == (
        "solve",
        "passed",
        "",
        True,
    )
    python = SCALE_SETUP + "variant('solve', solve); variant('scale', scale[4, 256])"
    bench = run_gpu_cell(cell(f"{NVCC} -a n=1000", solve(), python))
    assert by_variant(bench, "check") == {"solve": "passed", "scale": "passed"}
    assert bench.df.registers.notna().tolist() == [True, True]


def test_only_those_that_must_are_timed_ungated(run_gpu_cell):
    methods = by_variant(run_gpu_cell(cell(f"{NVCC} -a cycles=20000", SPINS)), "timed_by")
    assert methods == {"plain": "gate", "given": "gate", "ends_in_wait": "gate", "waits": "record"}


@pytest.mark.parametrize("ending", ["", "cudaStreamSynchronize(own); spin<<<1, 1>>>(0);"])
def test_work_on_its_own_stream_counts(run_gpu_cell, ending):
    source = f"""{SPIN}extern "C" void run(long long cycles) {{
        static cudaStream_t own;
        if (!own) cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
        spin<<<1, 1, 0, own>>>(cycles); {ending}
    }}\n"""
    row = only_row(run_gpu_cell(cell(f"{NVCC} -a cycles=200000", source)))
    assert (row["timed_by"], row["time_s"] > 200000 / nbbench.devices()[0].clock_hz) == ("record", True)


def test_what_the_set_up_leaves_in_the_library_is_not_taken_for_unchanged(run_gpu_cell):
    source = f"""{SPIN}static long long cycles;
    extern "C" void prepare(long long wanted) {{ cycles = wanted; }}
    extern "C" void run() {{ spin<<<1, 1>>>(cycles); }}\n"""
    for cycles in 20000, 60000:
        bench = run_gpu_cell(cell(f"b {NVCC}", source, f"prepare({cycles}); variant('run', run)"))
    assert bench.compare_previous().verdict.tolist() == ["slower"]


@pytest.mark.parametrize(
    ("launch", "message"),
    [
        ("scale<<<1, 2048>>>(x, y, a, n); cudaGetLastError()", "a launch failed"),
        ("scale<<<4, 256>>>(x, y, a, n + 1)", "past the end of y"),
        ("scale<<<4, 256>>>(x, nullptr, a, n)", "illegal memory access"),
        ("y[0] = 1", "SIGSEGV"),
    ],
)
def test_fault_is_a_row(run_gpu_cell, launch, message):
    row = only_row(run_gpu_cell(cell(f"{NVCC} -a n=1000", solve(launch), SCALE_SETUP)))
    assert (row["status"], message in row["message"]) == ("error", True), row["message"]


@pytest.mark.parametrize(
    ("declaration", "allocation"),
    [
        ("int* again;", "if (!again) cudaMallocHost(&again, 4);"),
        ("int* again;", "if (!again) cudaMallocManaged(&again, 4);"),
        ("__managed__ int again[1];", ""),
    ],
)
def test_wait_stays_where_the_host_reads_what_the_kernel_wrote(run_gpu_cell, declaration, allocation):
    source = f"""{declaration}
__global__ void step(float* y, int* flag) {{ *flag = ++*y < 3; }}
extern "C" void repeat(float* y) {{
    {allocation}
    do {{ *again = 0; step<<<1, 1>>>(y, again); cudaDeviceSynchronize(); }} while (*again);
}}\n"""
    python = """y, last = zeros(1), asarray([9.0], dtype="float")
variant("both", lambda: (repeat(last), repeat(y)) and None)
expect(y, y + 3)"""
    row = only_row(run_gpu_cell(cell(NVCC, source, python)))
    assert (row["check"], row["timed_by"]) == ("passed", "record")


def test_scratch_space_gives_no_other_launchers_values(run_gpu_cell):
    source = f"""{SCALE}
static void twice(const float* x, float* scratch, float* y, int n, int blocks) {{
    scale<<<blocks, 256>>>(x, scratch, 2, n);
    scale<<<4, 256>>>(scratch, y, 1, n);
}}
static float* workspace() {{ static float* own; if (!own) cudaMalloc(&own, 4096); return own; }}
extern "C" void fresh(const float* x, float* y, int n, int blocks) {{
    float* own; cudaMalloc(&own, 4096); twice(x, own, y, n, blocks); cudaFree(own);
}}
extern "C" void pooled(const float* x, float* y, int n, int blocks) {{
    float* own; cudaMallocAsync(&own, 4096, 0); twice(x, own, y, n, blocks); cudaFreeAsync(own, 0);
}}
extern "C" void kept(const float* x, float* y, int n, int blocks) {{ twice(x, workspace(), y, n, blocks); }}
"""
    bench = run_gpu_cell(cell(f"{NVCC} -a n=1000 -a blocks=[4,3]", source, SCALE_SETUP))
    assert bench.df.check.tolist() == ["passed"] * 3 + ["failed"] * 3
    assert bench.df.peak_bytes.tolist() == [4096, 4096, 0] * 2
    python = SCALE_SETUP + "variant('whole', lambda: kept(blocks=4)); variant('part', lambda: kept(blocks=3))"
    bench = run_gpu_cell(cell(f"{NVCC} -a n=1000", source, python))
    assert by_variant(bench, "check") == {"whole": "passed", "part": "weak"}


@pytest.mark.parametrize("extreme", ["max", "min"])
def test_launcher_must_start_the_memory_that_it_allocates(run_gpu_cell, extreme):
    source = f"""
__global__ void fold(const float* x, float* own, float* y) {{
    y[threadIdx.x] = f{extreme}f(own[threadIdx.x], x[threadIdx.x]);
}}
extern "C" void solve(const float* x, float* y, int starts) {{
    float* own;
    cudaMalloc(&own, 1024);
    if (starts) cudaMemcpy(own, x, 1024, cudaMemcpyDeviceToDevice);
    fold<<<1, 256>>>(x, own, y);
    cudaFree(own);
}}
"""
    python = "x, y = randn(256), empty(256)\nexpect(y, x)"
    df = run_gpu_cell(cell(f"{NVCC} -a starts=[1,0]", source, python)).df
    assert df.check.tolist() == ["passed", "failed"]
    assert "memory that it allocates" in df.message[1]


def test_launcher_sees_a_constant_and_refuses_a_grid(run_gpu_cell):
    source = "__constant__ float factor;\n" + solve().replace("a * x", "factor * x")
    python = SCALE_SETUP + "constant('factor', 2)\n"
    assert only_row(run_gpu_cell(cell(f"{NVCC} -a n=1000", source, python)))["check"] == "passed"
    with pytest.raises(nbbench.InputError, match="chooses its own grids"):
        run_gpu_cell(cell(f"{NVCC} -a n=1000", source, python + "variant('v', solve[1, 1])"))


def test_edit_of_host_code_is_paired(run_gpu_cell):
    source = SPIN + 'extern "C" void run() { spin<<<1, 1>>>(CYCLES); cudaDeviceSynchronize(); }\n'
    for cycles in "20000", "60000":
        bench = run_gpu_cell(cell(f"b {NVCC}", source.replace("CYCLES", cycles)))
    assert bench.compare_previous()[["verdict", "basis"]].to_numpy().tolist() == [["slower", "paired"]]


def test_launcher_is_tuned_and_explained(run_gpu_cell):
    source = solve("scale<<<(n + B - 1) / B, B>>>(x, y, a, n)")
    bench = run_gpu_cell(cell(f"{NVCC} -a n=4194304 -D B=[1,256] --tune B", source, SCALE_SETUP))
    assert bench.best().B.tolist() == [256]
    explanation = bench.explain()
    assert explanation.kernels.kernel.tolist() == ["scale"] * (explanation.source == "counters")


def test_cub_and_thrust_verify(run_gpu_cell):
    python = """x, sum, keys, y = randn(n), empty(1), randint(0, 99, n), empty(n, dtype="int")
scratch, room = empty(1 << 24, dtype="uint8"), 1 << 24
expect(sum, x.sum(dtype=float), variant="total")
expect(y, keys.cumsum(), variant="scan")
expect(y, xp.sort(keys), variant="radix_sort")
expect(keys, xp.sort(keys), variant="sort")"""
    bench = run_gpu_cell(cell(f"{NVCC} -a n=1048576", ALGORITHMS, python))
    assert set(bench.df.check) == {"passed"}, bench.df.message.tolist()
    assert bench.df.timed_by.tolist() == ["gate", "gate", "gate", "record"]


def test_cublas_links(run_gpu_cell):
    if not pytest.importorskip("cuda.pathfinder").find_nvidia_header_directory("cublas"):
        pytest.skip("needs cuBLAS's headers")
    source = """#include <cublas_v2.h>
extern "C" void axpy(const float* x, float* y, float a, int n, cudaStream_t stream) {
    static cublasHandle_t handle;
    if (!handle) cublasCreate(&handle);
    cublasSetStream(handle, stream);
    cublasSaxpy(handle, n, &a, x, 1, y, 1);
}
"""
    python = "x, y, a = randn(n), randn(n), 2.0\nexpect(y, a * x + y)"
    assert only_row(run_gpu_cell(cell(f"{NVCC} -a n=4096 -X -lcublas", source, python)))["check"] == "passed"


def test_cutlass_gemm_verifies(run_gpu_cell):
    package = importlib.util.find_spec("cutlass_library")
    if not package:
        pytest.skip("needs CUTLASS's headers, from the package nvidia-cutlass")
    headers = Path(package.origin).parent / "source/include"
    python = """a, b, c = randn(n, n, dtype="half"), randn(n, n, dtype="half"), empty(n, n)
expect(c, a.astype("f") @ b.astype("f").T)"""
    source = (DATA / "cutlass_gemm.cu").read_text()
    row = only_row(run_gpu_cell(cell(f"{NVCC} -a n=1024 -X -I{headers}", source, python)))
    assert (row["check"], row["message"]) == ("passed", "")
