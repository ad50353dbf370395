"""A kernel's compiler log, PTX and SASS. None of them needs a GPU."""

import re
import shutil
import subprocess
import tempfile

from nbbench._backends.compiling.binary import Binary, Unit
from nbbench._backends.compiling.ptx import Ptx
from nbbench._backends.cpu.compiler import HostCompiler
from nbbench._backends.discovery import gpu_compiler
from nbbench._model.errors import BackendError, CompileError, InputError
from nbbench._model.program import Program, place
from nbbench._system.installation import install_command


def log(program: Program, unit: Unit, arch: str | None) -> str:
    """Return what NVRTC says of the unit's one kernel, without ptxas's reports on other kernels."""
    binary, symbol = _compiled(program, unit, arch)
    messages, *reports = re.split(
        r"^(?=ptxas info +: Compiling entry function)", binary.log, flags=re.MULTILINE
    )
    return messages + "".join(report for report in reports if f"'{symbol}'" in report)


def emulators_log(program: Program, unit: Unit, arch: str | None) -> str:
    """Return that too if there is NVRTC, and else what the C++ compiler says."""
    try:
        return log(program, unit, arch)
    except BackendError:
        return HostCompiler().compile(program, unit).log
    except CompileError as error:
        return f"This does not compile for a GPU:\n{error}"


def ptx(program: Program, unit: Unit, arch: str | None) -> str:
    """Return the PTX of the unit's one kernel and of the functions that it calls, below the target."""
    binary, symbol = _compiled(program, unit, arch)
    target = re.findall(r"^\.(?:version|target|address_size).*", binary.ptx, re.MULTILINE)
    texts = (re.sub(r"\n\s*\.loc\t.*|\n\s*(?=\n)", "", text) for text in Ptx(binary.ptx).functions_of(symbol))
    return "\n\n".join(["\n".join(target), *texts])


def sass(program: Program, unit: Unit, arch: str | None) -> str:
    """Return the machine code of the unit's one kernel, under the source lines that it comes from."""
    binary, symbol = _compiled(program, unit, arch)
    target = re.search(r"\.target\s+(\w+)", binary.ptx)
    code = code_of(symbol, disassembled(binary.image[: binary.library_start]), program)
    return f"// {unit.kernels[0]}, {target[1] if target else arch}\n{code}"


def code_of(symbol: str, disassembly: str, program: Program) -> str:
    code = disassembly.partition(f"\n.text.{symbol}:\n")[2].partition("\n//-----")[0]
    return "\n".join(_with_source(line, program) for line in code.split("\n") if line.strip())


def disassembled(image: bytes, *options: str) -> str:
    """Return the output of the first nvdisasm that can read a cubin."""
    # Imported late, since it does not load on macOS.
    from cuda.pathfinder import find_nvidia_binary_utility

    problem = "SASS needs nvdisasm. Run: pip install nvidia-cuda-nvdisasm"
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        cubin.write(image)
        cubin.flush()
        for nvdisasm in filter(None, [find_nvidia_binary_utility("nvdisasm"), shutil.which("nvdisasm")]):
            done = subprocess.run(
                [nvdisasm, "-c", "-g", *options, cubin.name], capture_output=True, text=True
            )
            if not done.returncode:
                return done.stdout
            problem = f"nvdisasm failed: {done.stderr.strip()}"
    if "deprecated" in problem:
        problem = "This nvdisasm is too new for cards before sm_75. Put that of a CUDA 12 toolkit on PATH."
    raise BackendError(problem)


def _compiled(program: Program, unit: Unit, arch: str | None) -> tuple[Binary, str]:
    try:
        compiler = gpu_compiler(arch, program.has_host_code)
    except BackendError as error:
        if program.has_host_code:
            raise
        raise BackendError(f"This needs NVRTC: {error}. Run: {install_command('nvrtc')}") from None
    binary = compiler.compile(program, unit)
    kernel = binary.kernels[unit.kernels[0]]
    if kernel.is_launcher:
        raise InputError(
            f"{unit.kernels[0]} is a host function. Ask for one of the kernels that it launches."
        )
    return binary, kernel.symbol


def _with_source(line: str, program: Program) -> str:
    if not (match := re.search(r'//## File "(.*?)", line (\d+)', line)):
        return line.strip()
    name, number = program.file_at(match[1]), int(match[2])
    return f"// {place(name, number)}: {program.line(name, number).strip()}".removesuffix(": ")
