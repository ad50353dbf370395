"""What needs no GPU: the records' layout in NVIDIA's header, and a foreign cubin's code."""

import subprocess
from pathlib import Path

import pytest
from kernels import SCALE, elementwise

from nbbench._backends.compiling import loaded_code
from nbbench._backends.compiling.binary import Unit
from nbbench._backends.discovery import gpu_compiler
from nbbench._model.program import SourceFile
from nbbench._source.prepare import prepare

pytestmark = pytest.mark.nvrtc

FILL = """#include <cupti.h>
#include <stdio.h>
int main() {
    CUpti_ActivityKernel9 k = {};
    k.registersPerThread = 1, k.start = 2, k.end = 3, k.streamId = 4, k.gridX = 5, k.gridY = 6, k.gridZ = 7;
    k.blockX = 8, k.blockY = 9, k.blockZ = 10, k.staticSharedMemory = 11, k.dynamicSharedMemory = 12;
    k.correlationId = 13, k.name = (const char*)14;
    CUpti_ActivityMemcpy5 m = {};
    m.copyKind = 1, m.bytes = 2, m.start = 3, m.end = 4, m.streamId = 5;
    fwrite(&m, sizeof m, 1, stdout), fwrite(&k, sizeof k, 1, stdout), fprintf(stderr, "%zu", sizeof m);
}
"""


def test_records_are_read_as_nvidias_header_lays_them_out():
    from cuda.pathfinder import find_nvidia_header_directory

    from nbbench._backends.cuda.cupti import activity, library

    folders = [find_nvidia_header_directory(name) for name in ("cudart", "nvcc")]
    if not any(Path(each, "cupti.h").exists() for each in folders if each):
        pytest.skip("needs CUPTI's header")
    Path("fill.cpp").write_text(FILL)
    subprocess.run(["c++", "-w", "fill.cpp", *(f"-I{each}" for each in folders if each)], check=True)
    done = subprocess.run(["./a.out"], capture_output=True, check=True)
    assert activity.MEMORY_LAYOUT.unpack_from(done.stdout) == tuple(range(1, 6))
    assert activity.KERNEL_LAYOUT.unpack_from(done.stdout, int(done.stderr)) == tuple(range(1, 15))
    assert "libcupti" in library.description()


def test_one_kernel_of_a_cubin_is_listed():
    program = prepare(SourceFile("cell", elementwise("root", "y[i] = sqrtf(x[i])") + SCALE), Path.cwd())
    binary = gpu_compiler("sm_90").compile(program, Unit((), ("root", "scale")))
    arguments = binary.image, binary.kernels["scale"].symbol, program
    code = loaded_code.sass(*arguments)
    assert ("FMUL" in code, "y[i] = a * x[i]" in code, "MUFU" in code) == (True, True, False)
    assert ".target sm_90" in loaded_code.ptx(*arguments)
