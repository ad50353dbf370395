"""Compile with NVRTC. This is the only user of CuPy's undocumented binding, and it needs no driver."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from cupy.cuda import nvrtc

from nbbench._backends.compiling.binary import SHARED_HEADERS, Binary, CompiledKernel, Unit, headers_in
from nbbench._backends.compiling.cache import cached
from nbbench._backends.compiling.ptx import Ptx
from nbbench._backends.cuda import toolkit
from nbbench._backends.cuda.building import compiled_kernel, for_own_target
from nbbench._backends.cuda.logs import tidied, with_source_lines
from nbbench._backends.cuda.prelude import prelude
from nbbench._model.errors import BackendError, CompileError
from nbbench._model.program import Program
from nbbench._source.diagnostics import explain
from nbbench._source.library_headers import library_digests
from nbbench._system.installation import install_command

_OWN_HEADERS = Path(__file__).parent / "include"
_FIRST_WITH_OWN_CACHE = (12, 9)


@cache
def version() -> tuple[int, int]:
    try:
        toolkit.library("nvrtc")
        major, minor = nvrtc.getVersion()
    except Exception as error:
        raise BackendError(f"CuPy cannot load NVRTC ({error}). Run: nbbench doctor") from None
    return major, minor


def arch_problem(arch: str) -> str:
    """Say why this NVRTC cannot compile for an architecture and what to install, or nothing if it can."""
    # This comes first, since it loads the NVRTC that fits.
    problem = "NVRTC {}.{} cannot compile for {}.".format(*version(), arch)
    number, supported = int(re.sub(r"\D", "", arch) or 0), nvrtc.getSupportedArchs()
    if number in supported:
        return ""
    if number < min(supported) and version()[0] > 12:
        return (
            f"{problem} Cards before sm_75 need CUDA 12, also under a newer driver. "
            f"Uninstall cupy-cuda13x, then run: {install_command('cu12')}"
        )
    if number > max(supported):
        return f"{problem} For a newer one, run: {install_command(f'cu{version()[0]}')} --upgrade"
    return f"{problem} It knows {', '.join(f'sm_{each}' for each in supported)}."


@dataclass(frozen=True)
class Nvrtc:
    arch: str
    note = ""

    @property
    def description(self) -> str:
        return "NVRTC {}.{}, {}".format(*version(), self.arch)

    def compile(self, program: Program, unit: Unit) -> Binary:
        if problem := arch_problem(self.arch):
            raise CompileError(problem)
        return for_own_target(self.arch, partial(_compile, program, unit))


def _compile(program: Program, unit: Unit, target: str) -> Binary:
    text = prelude(program, unit) + program.text(unit.macros)
    headers = headers_in(SHARED_HEADERS) | headers_in(_OWN_HEADERS) | program.headers
    flags = _flags(program.flags, target)
    inputs = (version(), text, headers, library_digests(program), flags, unit)
    try:
        return cached(inputs, lambda: _build(program, unit, text, headers, flags))
    except CompileError as error:
        raise CompileError(_explained(str(error), program)) from None


def _flags(given: tuple[str, ...], target: str) -> list[str]:
    # NVRTC always optimises, and refuses the flags that tell nvcc to.
    flags = [flag for flag in given if not re.fullmatch(r"-O\d", flag)]
    defaults = {
        f"-arch={target}": "arch|gpu-architecture",
        "-std=c++17": "std",
        "-lineinfo": "lineinfo|generate-line-info|G$|device-debug",
        "-default-device": "default-device|device-as-default",
    }
    for default, spellings in defaults.items():
        if not any(re.match(f"--?({spellings})", flag) for flag in given):
            flags.append(default)
    # A hit in NVRTC's own cache would come without ptxas's report.
    if version() >= _FIRST_WITH_OWN_CACHE:
        flags.append("--no-cache")
    return [*flags, "--ptxas-options=-v", *(f"-I{folder}" for folder in toolkit.header_folders())]


@contextmanager
def _opened(unit: Unit, text: str, headers: dict[str, str]) -> Iterator[int]:
    contents, names = ([each.encode() for each in texts] for texts in (headers.values(), headers))
    handle = nvrtc.createProgram(text, "main.cu", contents, names)
    try:
        for kernel in unit.kernels:
            nvrtc.addNameExpression(handle, _address(kernel))
            nvrtc.addNameExpression(handle, _signature(kernel))
        for variable in unit.variables:
            nvrtc.addNameExpression(handle, f"&{variable}")
        yield handle
    finally:
        nvrtc.destroyProgram(handle)


def _ptx_alone(unit: Unit, text: str, headers: dict[str, str], flags: list[str]) -> str:
    """NVRTC keeps no PTX if ptxas refuses it, so this stops before ptxas."""
    with _opened(unit, text, headers) as handle:
        try:
            nvrtc.compileProgram(handle, [re.sub(r"\bsm_(?=\d+[af]?$)", "compute_", each) for each in flags])
        except nvrtc.NVRTCError:
            return ""
        return str(nvrtc.getPTX(handle).decode(errors="replace"))


def _build(program: Program, unit: Unit, text: str, headers: dict[str, str], flags: list[str]) -> Binary:
    with _opened(unit, text, headers) as handle:
        try:
            nvrtc.compileProgram(handle, flags)
        except nvrtc.NVRTCError as error:
            log = tidied(nvrtc.getProgramLog(handle)) or str(error)
            make_ptx = partial(_ptx_alone, unit, text, headers, flags)
            raise CompileError(with_source_lines(log, make_ptx, program.files)) from None
        log = tidied(nvrtc.getProgramLog(handle))
        try:
            cubin = nvrtc.getCUBIN(handle)
        except RuntimeError:
            cubin = b""
        if not cubin:
            raise CompileError(
                "These flags give no machine code. Leave out -arch=compute_... and -dlto: "
                "nbbench compiles for the card by itself."
            )

        def lowered(expression: str) -> str:
            return str(nvrtc.getLoweredName(handle, expression))

        ptx = nvrtc.getPTX(handle).decode(errors="replace")
        parts = Ptx(ptx)
        # What these two kinds of flags do shows in the PTX.
        toolchain = [str(version()), *(flag for flag in flags if not flag.startswith(("-D", "-I")))]

        def kernel(name: str) -> CompiledKernel:
            symbol = lowered(_address(name))
            return compiled_kernel(symbol, lowered(_signature(name)), parts, toolchain, log)

        return Binary(
            image=cubin + b"\0",  # The binding drops the last byte.
            kernels={name: kernel(name) for name in unit.kernels},
            variables={name: lowered(f"&{name}") for name in unit.variables},
            log=log,
            ptx=ptx,
        )


def _explained(log: str, program: Program) -> str:
    message = explain(log, program)
    if 'cannot open source file "curand' in log:
        major, minor = version()
        message += (
            f'\ncuRAND\'s headers are missing. Run: pip install "cuda-toolkit[curand]=={major}.{minor}.*"'
        )
    return message


def _address(kernel: str) -> str:
    return f"static_cast<decltype(nbbench::as_kernel(&{kernel}))>(&{kernel})"


def _signature(kernel: str) -> str:
    return f"&nbbench::signature<decltype(nbbench::codes_of(&{kernel}))>"
