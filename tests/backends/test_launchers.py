"""What nvcc builds, without a GPU. A runtime that only logs shows what a launcher's calls turn into."""

import ctypes
import struct
import subprocess
from pathlib import Path

import pytest
from kernels import SCALE, SCALE_SETUP, cell, notes, only_row

import nbbench
from nbbench._backends.compiling.binary import Unit
from nbbench._backends.cuda.launchers import caller, load_library, poisoning_allocations
from nbbench._backends.discovery import gpu_compiler
from nbbench._model.errors import LaunchError
from nbbench._model.job import Outdated
from nbbench._model.program import SourceFile
from nbbench._source.library_headers import library_folders, linked_libraries
from nbbench._source.parameter_types import decode
from nbbench._source.prepare import prepare
from nbbench._worker.launch.arguments import PackedArguments

TIMED = 7
SOURCE = """#include <stdexcept>
#include <unistd.h>
namespace deep { template <int N> __global__ void k(float* y) {
    __shared__ float s[N]; s[threadIdx.x] = *y; __syncthreads(); *y = s[1];
} }
__constant__ float table[4];
#define RUN(threads, stream) deep::k<T><<<1, threads, 0, stream>>>(nullptr)
extern "C" void plain() { RUN(1, 0); cudaMemcpy(0, 0, 4, cudaMemcpyDeviceToDevice); }
extern "C" void given(cudaStream_t stream) { RUN(1, stream); cudaStreamSynchronize(stream); }
extern "C" {
void ends_in_wait() { RUN(1, 0); cudaDeviceSynchronize(); }
void waits_in_the_middle() { RUN(1, 0); cudaDeviceSynchronize(); RUN(1, 0); }
void works_on_the_host() { RUN(1, 0); cudaDeviceSynchronize(); usleep(1000); }
void goes_on_later() { static int calls; RUN(1, 0); cudaDeviceSynchronize(); if (++calls > 9) RUN(1, 0); }
void own_stream() { static cudaStream_t s; if (!s) cudaStreamCreate(&s);
    RUN(1, 0); RUN(1, s); cudaDeviceSynchronize(); }
void ignores_an_error() { RUN(2000, 0); cudaGetLastError(); }
void waits_for_another() { RUN(1, 0); cudaStreamSynchronize(cudaStream_t(9)); }
void uploads() { float own[4]; cudaMemcpyAsync(0, own, 4, cudaMemcpyHostToDevice); }
void reads_a_flag() { static void* flag; cudaMallocHost(&flag, 4); RUN(1, 0); cudaDeviceSynchronize(); }
void times_itself() { float ms; RUN(1, 0); cudaDeviceSynchronize(); cudaEventElapsedTime(&ms, 0, 0); }
void allocates(bool keeps) { void* own; cudaMalloc(&own, 4); RUN(1, 0); if (!keeps) cudaFree(own); }
void takes_a_map(CUtensorMap map) {}
void throws() { throw std::runtime_error("no luck"); }
cudaError_t returns_an_error() { return cudaErrorInvalidValue; }
int adds(double* total, const short& a, float2 b, struct Handle* handle) { return *total = a + b.y; }
static void helper() {}
}
int main() { return 0; }
"""
LAUNCHER = (
    SCALE
    + 'extern "C" void solve(const float* x, float* y, float a, int n) { scale<<<1, n>>>(x, y, a, n); }\n'
)


def built(text, unit=Unit(), flags=()):  # noqa: B008
    program = prepare(
        SourceFile("cell", text),
        Path.cwd(),
        flags=flags,
        macros=[name for name, _ in unit.macros],
        has_host_code=True,
    )
    return gpu_compiler("sm_90", True).compile(program, unit)


@pytest.fixture(scope="module")
def binary():
    flags = (str(Path(__file__).parent / "data/logging_runtime.cpp"), "-Xlinker=-z,muldefs")
    return built(SOURCE, Unit((("T", "64"),), ("deep::k<32>",), ("table",)), flags)


def calling(binary, name, *values):
    """Return a function that calls the launcher, and returns what has reached the runtime."""
    library, arguments = load_library(binary), PackedArguments(values)
    library.take_calls.restype = ctypes.c_char_p
    launch = caller(library, binary.kernels[name], arguments.address, lambda: TIMED)
    return lambda keep=arguments: launch() or library.take_calls().decode().strip()


@pytest.mark.nvcc
@pytest.mark.xdist_group("launchers")
class TestBuilt:
    @pytest.mark.parametrize(
        ("name", "first", "later"),
        [
            ("plain", "launch7 copy7", "launch7 copy7"),
            ("given", "launch7 wait0", "launch7"),
            ("ends_in_wait", "launch7 wait0", "launch7"),
            ("waits_in_the_middle", "launch7 wait0 launch7", "launch7 wait0 launch7"),
            ("works_on_the_host", "launch7 wait0", "launch7 wait0"),
            ("reads_a_flag", "launch7 wait0", "launch7 wait0"),
            ("times_itself", "launch7 wait0", "launch7 wait0"),
            ("waits_for_another", "launch7 wait0", "launch0 wait0"),
            ("own_stream", "wait0 create9 launch0 launch9 wait0", "launch0 launch9 wait0"),
        ],
    )
    def test_work_moves_to_the_timed_stream_and_only_a_last_wait_is_spared(self, binary, name, first, later):
        call = calling(binary, name, bytes(8))
        calls = [call() for _ in range(5)]
        assert (calls[0], calls[-1]) == (first, later)

    def test_wait_stays_if_a_library_has_work_after_it(self, binary, monkeypatch):
        monkeypatch.setenv("IS_BUSY", "1")
        call = calling(binary, "ends_in_wait")
        assert {call() for _ in range(5)} == {"launch7 wait0"}

    def test_copy_from_the_host_is_kept_out_of_graphs(self, binary, monkeypatch):
        assert calling(binary, "uploads")() == "copy7"
        monkeypatch.setenv("IS_CAPTURING", "1")
        assert calling(binary, "plain")() == "launch7 copy7"
        with pytest.raises(LaunchError, match="cannot be part of a graph"):
            calling(binary, "uploads")()

    def test_allocations_are_poisoned_only_in_a_checked_run(self, binary):
        call = calling(binary, "allocates", b"\0")
        with poisoning_allocations(0xFF):
            assert call() == "fill7 wait7 launch7"
        assert call() == "launch7"

    def test_no_two_launchers_count_as_the_same_code(self, binary):
        assert len({each.code for each in binary.kernels.values()}) == len(binary.kernels)

    def test_spared_wait_is_made_up_for_if_work_follows_after_all(self, binary):
        call = calling(binary, "goes_on_later")
        assert [call() for _ in range(11)][-3:] == [
            "launch7",
            "launch7 wait0 launch7",
            "launch7 wait0 launch7",
        ]

    @pytest.mark.parametrize(
        ("name", "message"),
        [
            ("ignores_an_error", "ignores_an_error: a launch failed with cudaErrorInvalidConfiguration"),
            ("throws", "it threw no luck"),
            ("returns_an_error", "it returned cudaErrorInvalidValue"),
        ],
    )
    def test_failure_is_an_error(self, binary, name, message):
        with pytest.raises(LaunchError, match=message):
            calling(binary, name)()

    def test_arguments_arrive_by_their_types(self, binary):
        total = ctypes.c_double()
        values = (
            struct.pack("P", ctypes.addressof(total)),
            struct.pack("h", 3),
            struct.pack("2f", 1, 0.5),
            bytes(8),
        )
        calling(binary, "adds", *values)()
        assert total.value == 3.5
        kinds = [decode(code) for code in binary.kernels["adds"].parameter_codes]
        assert [(str(each.dtype), each.is_pointer) for each in kinds] == [
            ("float64", True),
            ("int16", False),
            ("float32", False),
            ("None", True),
        ]
        assert decode(binary.kernels["given"].parameter_codes[0]).is_stream
        assert decode(binary.kernels["takes_a_map"].parameter_codes[0]).is_tensor_map

    def test_kernels_and_variables_are_exported_beside_them(self, binary):
        kernel, library = binary.kernels["deep::k<32>"], load_library(binary)
        assert (kernel.symbol, kernel.shared_bytes, kernel.is_launcher) == (
            "_ZN4deep1kILi32EEEvPf",
            128,
            False,
        )
        assert library[kernel.entry]
        assert library[binary.variables["table"]]
        assert not {"helper", "main"} & binary.kernels.keys()


@pytest.mark.nvcc
def test_cub_and_thrust_build_beside_a_macro_of_one_letter():
    text = (Path(__file__).parent / "data/algorithms.cu").read_text()
    assert built(text, Unit((("N", "4"), ("T", "float")))).kernels.keys() == {
        "total",
        "scan",
        "radix_sort",
        "sort",
    }


@pytest.mark.nvcc
def test_makefiles_targets_give_way_to_the_one_that_the_code_needs():
    text = (Path(__file__).parents[1] / "programs/hopper_ptx/wgmma.cu").read_text()
    flags = "-gencode", "arch=compute_80,code=sm_80", "--default-stream", "per-thread", "-O3"
    flags += "-std=c++11", "-Werror=all-warnings", "-c", "-o", "k"
    assert ".target sm_90a" in built(text, flags=flags).ptx


@pytest.mark.nvcc
def test_errors_of_both_compilers_get_the_cells_lines():
    with pytest.raises(nbbench.CompileError, match=r'line 2: error: identifier "m" is undefined\n.*extern'):
        built(LAUNCHER.replace("1, n>>>", "1, m>>>"))
    with pytest.raises(nbbench.CompileError, match=r"line 1: error: .*absent\.h"):
        built("#include <absent.h>\n" + LAUNCHER)
    with pytest.raises(nbbench.CompileError, match="with load_inline"):
        built("#include <torch/extension.h>\n" + LAUNCHER)


@pytest.mark.nvcc
def test_library_is_linked_or_asked_for_and_its_edit_counts():
    text = 'extern "C" int answer(); extern "C" void ask(int* y) { *y = answer(); }'
    with pytest.raises(nbbench.CompileError, match=r"answer is not defined.*-X -l"):
        load_library(built(text))

    def with_answer(value):
        Path("a.c").write_text(f"int answer() {{ return {value}; }}")
        subprocess.run(["gcc", "-shared", "-fPIC", "a.c", "-o", "libanswer.so"], check=True)
        return built(text, flags=("-L.", "-lanswer"))

    load_library(first := with_answer(1))
    second = with_answer(2)
    assert first.kernels["ask"].code != second.kernels["ask"].code
    with pytest.raises(Outdated):
        load_library(second)


def test_value_of_a_flag_is_its_own_or_the_next():
    flags = ["-la", "helper.cu", "-l", "b", "--library", "c,d", "--library=e", "-lineinfo", "-O3", "-l"]
    assert linked_libraries(flags) == list("abcde")
    assert [each.name for each in library_folders(["-Ia", "helper.cu", "-I", "b", "-I c"])] == list("abc")


@pytest.mark.nvcc
def test_listings_show_a_kernel_without_a_gpu(run_cpu_cell):
    bench = run_cpu_cell(cell("--compiler nvcc --list -a n=8", LAUNCHER))
    assert ".entry _Z5scale" in bench.ptx("scale")
    assert "line 2: __global__ void scale" in bench.sass("scale")
    with pytest.raises(nbbench.InputError, match="solve is a host function"):
        bench.ptx("solve")


def test_without_a_gpu_it_says_that_it_needs_one(run_cpu_cell):
    with pytest.raises(nbbench.BackendError, match="--compiler nvcc needs a GPU"):
        run_cpu_cell(cell("--compiler nvcc -a n=8", LAUNCHER))


def test_host_code_under_nvrtc_names_the_option(run_cpu_cell):
    remedy = "solve is host code. To call it, add --compiler nvcc."
    bench = run_cpu_cell(cell("-a n=8", LAUNCHER, SCALE_SETUP))
    assert (only_row(bench)["variant"], remedy in notes(bench)) == ("scale", True)
    for options, cuda, python in [
        ("-a n=8", LAUNCHER, "variant('v', solve)"),
        ("-a n=8", LAUNCHER, "variant('v', kernels.solve)"),
        ("-a n=8 -k solve", LAUNCHER, ""),
        ("", 'extern "C" void solve(float* y) { thrust::sort(thrust::device, y, y + 9); }', ""),
        ("", 'extern "C" void solve(float*);\nvoid solve(float* y) {}\n', "y = zeros(9)"),
    ]:
        with pytest.raises(nbbench.InputError, match=remedy):
            run_cpu_cell(cell(options, cuda, python))
    with pytest.raises(nbbench.InputError, match='declare it extern "C" and add --compiler nvcc'):
        run_cpu_cell(cell("-a n=8", LAUNCHER.replace('extern "C" ', ""), "variant('v', solve)"))
