"""Cards that the tests cannot run on, as far as the real NVRTC can tell. ``make colab`` has an older one."""

import importlib.util

import pytest

from nbbench._backends import discovery
from nbbench._backends.compiling import listings
from nbbench._backends.compiling.binary import Unit
from nbbench._model.device import Device
from nbbench._model.errors import BackendError, CompileError
from nbbench._model.program import SourceFile
from nbbench._source.prepare import prepare

pytestmark = pytest.mark.nvrtc

ARCHITECTURES = [f"sm_{number}" for number in (52, 60, 61, 70, 75, 80, 86, 89, 90, 100, 120)]
EVERYDAY = """
__global__ void k(half* a, nv_bfloat16* b, float* c) {
    *c = std::max(__half2float(*a), __bfloat162float(*b)) + FLT_MAX;
}
"""


@pytest.fixture
def nvrtc():
    return importlib.import_module("nbbench._backends.cuda.nvrtc")


def program(folder, text=EVERYDAY, *flags):
    return prepare(SourceFile("cell", text), folder, flags=flags), Unit(kernels=("k",))


def unknown_architecture(nvrtc):
    return "sm_70" if nvrtc.version() >= (13, 0) else "sm_130"


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_own_kernels_and_headers_compile(arch, nvrtc, tmp_path):
    from nbbench._backends.cuda.support import compile_support

    if problem := nvrtc.arch_problem(arch):
        pytest.skip(problem.partition(". ")[0])
    assert b"fingerprint" in compile_support(arch).image
    assert nvrtc.Nvrtc(arch).compile(*program(tmp_path)).kernels["k"].registers > 0


FP4 = "#include <cuda_fp4.h>\n__global__ void k(float* x, char* y) { *y = __nv_fp4_e2m1(*x).__x; }"
WGMMA = '__global__ void k() { asm volatile("wgmma.fence.sync.aligned;"); }'


@pytest.mark.parametrize(
    ("arch", "text", "instruction"),
    [("sm_90", WGMMA, "wgmma"), ("sm_100", FP4, "e2m1x2"), ("sm_120", FP4, "e2m1x2")],
)
def test_cards_own_instructions_are_used(nvrtc, tmp_path, arch, text, instruction):
    if problem := nvrtc.arch_problem(arch):
        pytest.skip(problem.partition(". ")[0])
    ptx = nvrtc.Nvrtc(arch).compile(*program(tmp_path, text)).ptx
    assert f".target {arch}a\n" in ptx
    assert instruction in ptx


def test_instruction_of_another_card_is_named_with_its_line(nvrtc, tmp_path):
    text = '__global__ void k() {\n asm volatile("wgmma.fence.sync.aligned;");\n}'
    with pytest.raises(CompileError, match=r"^line 2: error: Instruction 'wgmma.fence' .* 'sm_80'"):
        nvrtc.Nvrtc("sm_80").compile(*program(tmp_path, text))


def test_architecture_that_nvrtc_lacks_gets_the_remedy(nvrtc, tmp_path):
    arch = unknown_architecture(nvrtc)
    remedy = "cupy-cuda12x" if arch == "sm_70" else "--upgrade"
    with pytest.raises(CompileError, match=f"cannot compile for {arch}.*{remedy}"):
        nvrtc.Nvrtc(arch).compile(*program(tmp_path))


def test_card_that_nvrtc_lacks_is_not_offered(nvrtc):
    cpu = Device(backend="cpu", id=0, name="CPU")
    odd = Device(backend="cuda", id=0, name="Odd", arch=unknown_architecture(nvrtc))
    turing = Device(backend="cuda", id=1, name="T4", arch="sm_75")
    found = discovery.usable(cpu, (odd, turing))
    assert found.gpus == (turing,)
    assert "GPU 0 (Odd) cannot be used" in found.obstacle
    assert discovery.usable(cpu, (turing,)).obstacle == ""


@pytest.mark.parametrize("flag", ["-arch=compute_75", "-dlto"])
def test_flags_that_give_no_machine_code_are_named(flag, nvrtc, tmp_path):
    with pytest.raises(CompileError, match="no machine code"):
        nvrtc.Nvrtc("sm_75").compile(*program(tmp_path, EVERYDAY, flag))


def test_curand_is_found_or_the_remedy_is_given(nvrtc, tmp_path):
    from cuda.pathfinder import find_nvidia_header_directory

    text = "__global__ void k(float* y) { curandState s; curand_init(1, 2, 3, &s); *y = curand_uniform(&s); }"
    if find_nvidia_header_directory("curand"):
        assert "k" in nvrtc.Nvrtc("sm_75").compile(*program(tmp_path, text)).kernels
    else:
        with pytest.raises(CompileError, match=r"pip install .cuda-toolkit\[curand\]"):
            nvrtc.Nvrtc("sm_75").compile(*program(tmp_path, text))


def test_sass_of_an_old_card_is_shown_or_the_remedy_is_given(nvrtc, tmp_path):
    if nvrtc.arch_problem("sm_60"):
        pytest.skip("needs CUDA 12's NVRTC")
    try:
        text = listings.sass(*program(tmp_path), "sm_60")
    except BackendError as error:
        text = str(error)
    assert "EXIT" in text or "CUDA 12 toolkit on PATH" in text
