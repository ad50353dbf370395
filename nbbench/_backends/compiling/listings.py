"""A kernel's PTX and SASS. Neither needs a GPU."""

import re
import shutil
import subprocess
import tempfile

from nbbench._backends.compiling.binary import Binary, Unit
from nbbench._backends.discovery import gpu_compiler
from nbbench._model.errors import BackendError
from nbbench._model.installation import install_command
from nbbench._model.program import Program, place


def ptx(program: Program, unit: Unit, arch: str | None) -> str:
    """Return the PTX of the unit's one kernel, below the lines that state the target."""
    binary, symbol = _compiled(program, unit, arch)
    target = re.findall(r"^\.(?:version|target|address_size).*", binary.ptx, re.MULTILINE)
    entry = re.search(rf"^[^\n]*\.entry {re.escape(symbol)}\(.*?^}}$", binary.ptx, re.MULTILINE | re.DOTALL)
    lines = (entry[0] if entry else binary.ptx).split("\n")
    return "\n".join([*target, "", *(line for line in lines if line.strip() and "\t.loc\t" not in line)])


def sass(program: Program, unit: Unit, arch: str | None) -> str:
    """Return the machine code of the unit's one kernel, under the source lines that it comes from."""
    binary, symbol = _compiled(program, unit, arch)
    target = re.search(r"\.target\s+(\w+)", binary.ptx)
    code = disassembled(binary).partition(f"\n.text.{symbol}:\n")[2].partition("\n//-----")[0]
    lines = [_with_source(line, program) for line in code.split("\n") if line.strip()]
    return "\n".join([f"// {unit.kernels[0]}, {target[1] if target else arch}", *lines])


def disassembled(binary: Binary) -> str:
    """Return the output of the first nvdisasm that can read a cubin."""
    # Imported late, since it does not load on macOS.
    from cuda.pathfinder import find_nvidia_binary_utility

    problem = "SASS needs nvdisasm. Run: pip install nvidia-cuda-nvdisasm"
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        cubin.write(binary.image)
        cubin.flush()
        for nvdisasm in filter(None, [find_nvidia_binary_utility("nvdisasm"), shutil.which("nvdisasm")]):
            done = subprocess.run([nvdisasm, "-c", "-g", cubin.name], capture_output=True, text=True)
            if not done.returncode:
                return done.stdout
            problem = f"nvdisasm failed: {done.stderr.strip()}"
    if "deprecated" in problem:
        problem = "This nvdisasm is too new for cards before sm_75. Put that of a CUDA 12 toolkit on PATH."
    raise BackendError(problem)


def _compiled(program: Program, unit: Unit, arch: str | None) -> tuple[Binary, str]:
    try:
        compiler = gpu_compiler(arch)
    except BackendError as error:
        raise BackendError(f"PTX and SASS need NVRTC: {error}. Run: {install_command('nvrtc')}") from None
    binary = compiler.compile(program, unit)
    return binary, binary.kernels[unit.kernels[0]].symbol


def _with_source(line: str, program: Program) -> str:
    if not (match := re.search(r'//## File "(.*?)", line (\d+)', line)):
        return line.strip()
    path, number = match[1], int(match[2])
    for file in program.files:
        if path == file.name or path.endswith("/" + file.name.removeprefix("./")):
            return f"// {place(file.name, number)}: {file.line(number).strip()}"
    return f"// {place(path.rpartition('/')[2], number)}"
