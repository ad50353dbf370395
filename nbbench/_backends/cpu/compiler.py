"""Compile device code into a shared library, with the system's C++ compiler."""

import ctypes
import hashlib
import os
import platform
import re
import shlex
import shutil
import struct
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from nbbench._backends.compiling.binary import SHARED_HEADERS, Binary, CompiledKernel, Unit, headers_in
from nbbench._backends.compiling.cache import cached
from nbbench._backends.cpu.abi import MAX_SHARED_BYTES, SHARED_SPACING
from nbbench._backends.cpu.gpu_only import with_causes
from nbbench._backends.cpu.prelude import named_headers, prelude
from nbbench._backends.cpu.rewrite import for_host
from nbbench._backends.cpu.spacing import linker_script
from nbbench._model.errors import BackendError, CompileError
from nbbench._model.program import Program
from nbbench._source.diagnostics import explain
from nbbench._source.lexer import without_comments
from nbbench._source.library_headers import library_digests, library_folders
from nbbench._system.scratch import scratch_folder

_MATHS = ctypes.CDLL("libm.so.6" if sys.platform == "linux" else None)
_OWN_HEADERS = Path(__file__).parent / "include"
# The start of an nbbench_signature: its tag, the kernel's number and the number of codes.
_SIGNATURE = re.compile(rb"nbbench\x01codes\x01\x01\0(.{16})", re.DOTALL)
_FLAGS = (
    "-O2",
    "-shared",
    "-fPIC",
    "-pipe",
    "-fvisibility=hidden",
    "-fdiagnostics-color=never",
    # Kernels reinterpret pointers freely, and nvcc lets narrowing pass.
    "-fno-strict-aliasing",
    "-Wno-narrowing",
    "-w",
    # The same results on every processor.
    "-ffp-contract=off",
    "-fsigned-char",
    # Device code has none of these.
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-math-errno",
    "-fno-threadsafe-statics",
    f"-DNBBENCH_MAX_SHARED_BYTES={MAX_SHARED_BYTES}",
)
# A large frame must not step over its guard zone. A missing function should fail now, not at loading.
_NOTHING_UNDEFINED = "-Wl,--no-undefined"
_LINUX_FLAGS = ("-fstack-clash-protection", _NOTHING_UNDEFINED)
_FIRST_GCC_FOR_TRACING = 11
_TRACING_FLAGS = (
    *("-O1", "-g", "-DNBBENCH_TRACED", f"-DNBBENCH_SHARED_SPACING={SHARED_SPACING}"),
    *(
        "-fsanitize=thread,alignment",
        "--param=tsan-distinguish-volatile=1",
        "--param=tsan-instrument-func-entry-exit=0",
    ),
    # An access must stay as it is written: not moved out of its branch, not doubled and not split.
    *("-fno-tree-loop-optimize", "-fno-tree-ch", "-fno-tree-sink", "-fno-tree-sra", "-fno-ssa-phiopt"),
    *("-fno-thread-jumps", "-fno-tree-dominator-opts"),
    # A static array that is never written would count as constant, and its reads would not be traced.
    "-fno-ipa-reference-addressable",
    # The flag that says whether a shared array was constructed must not lie just behind it.
    *("-fdata-sections", "-Wl,--sort-section=name"),
    # This leaves out the sanitizer's own runtime.
    *("-nodefaultlibs", "-lstdc++", "-lm", "-lc", "-lgcc"),
)
# Fibers jump in ways that these protections forbid.
_FLAGS_BY_MACHINE = {"x86_64": ("-fcf-protection=none",), "aarch64": ("-mbranch-protection=none",)}


def find_compiler() -> str | None:
    """Return the command of the C++ compiler: ``$CXX`` if that is set, else the first that is installed."""
    if chosen := os.environ.get("CXX", "").strip():
        try:
            return chosen if shutil.which(shlex.split(chosen)[0]) else None
        except ValueError:  # An unclosed quote.
            return None
    return next(filter(None, map(shutil.which, ("g++", "c++", "clang++"))), None)


@dataclass(frozen=True)
class HostCompiler:
    """The system's C++ compiler, with headers that emulate CUDA."""

    # The target that ``__CUDA_ARCH__`` names, if not the usual one.
    arch: str | None = None
    # Whether each memory access calls the tracer.
    is_traced: bool = False
    note = ""

    @property
    def description(self) -> str:
        return _version(_command())

    def compile(self, program: Program, unit: Unit) -> Binary:
        command = [*_command(), *_flags(program.flags)]
        if self.arch:
            command.append(f"-D__CUDA_ARCH__={re.sub(r'[^0-9]', '', self.arch)}0")
        if self.is_traced:
            command = [flag for flag in command if flag != _NOTHING_UNDEFINED] + list(_TRACING_FLAGS)
        text = prelude(program, unit) + for_host(program.text(unit.macros)) + _entry_points(program, unit)
        headers = headers_in(SHARED_HEADERS) | headers_in(_OWN_HEADERS)
        headers |= {name: for_host(code) for name, code in program.headers.items()}
        files = {"main.cpp": text} | {f"first/{name}": code for name, code in headers.items()}
        # A CUDA header with no stand-in is empty, so that only using it is an error.
        files |= {f"last/{name}": "" for name in named_headers(program)}
        if self.is_traced and program.device_variables:
            files["spacing.ld"] = linker_script(program.device_variables)
        inputs = (_system(), command, files, library_digests(program), unit)
        try:
            return cached(inputs, lambda: _build(program, unit, command, files))
        except CompileError as error:
            raise CompileError(_message(str(error), program)) from None


def obstacle_to_tracing() -> str:
    """Say in a part of a sentence why this system cannot trace, or nothing if it can."""
    description = _version(_command())
    major = re.search(r"(\d+)\.\d+\.\d+", description.rpartition(")")[2])
    is_gcc = "clang" not in description and major and int(major[1]) >= _FIRST_GCC_FOR_TRACING
    if not is_gcc or sys.platform != "linux":
        return "that needs Linux and g++ 11 or newer"
    return (
        ""
        if shutil.which("nm") and shutil.which("addr2line")
        else "that needs nm and addr2line, from binutils"
    )


def _command() -> tuple[str, ...]:
    if compiler := find_compiler():
        return (compiler,) if Path(compiler).is_file() else tuple(shlex.split(compiler))
    if chosen := os.environ.get("CXX", "").strip():
        raise BackendError(f"CXX is {chosen!r}, which is not a program. Name a C++ compiler, or unset CXX.")
    raise BackendError(f"The CPU backend needs a C++ compiler, and found no g++, c++ or clang++. {_remedy()}")


def _remedy() -> str:
    if sys.platform == "darwin":
        return "Run: xcode-select --install"
    return "Install one: apt install g++, dnf install gcc-c++, or conda install -c conda-forge cxx-compiler."


@cache
def _version(command: tuple[str, ...]) -> str:
    result = _run([*command, "--version"])
    if result.returncode or not result.stdout.strip():
        raise BackendError(f"The C++ compiler {shlex.join(command)} does not work. {_remedy()}")
    return result.stdout.strip().splitlines()[0]


def _run(command: list[str], **environment: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"LC_ALL": "C"} | environment,  # Messages are parsed.
        )
    except OSError as error:
        raise BackendError(f"The C++ compiler {command[0]} does not start: {error.strerror}.") from None


def _flags(given: tuple[str, ...]) -> list[str]:
    """Keep the standard, the folders and fast maths. The prelude has the macros, and the rest is for nvcc."""
    standard = 17
    for flag in given:
        if match := re.fullmatch(r"--?std=c\+\+(2\d)", flag):
            standard = int(match[1])
    folders = [f"-I{folder}" for folder in library_folders(given)]
    system = [*_FLAGS_BY_MACHINE.get(platform.machine(), ())]
    if not {"--use_fast_math", "-use_fast_math"}.isdisjoint(given):
        system.append("-DNBBENCH_FAST_MATH")
    if sys.platform == "linux":
        system += _LINUX_FLAGS
    return [f"-std=c++{standard}", *_FLAGS, *system, *folders]


def _entry_points(program: Program, unit: Unit) -> str:
    lines = ['#line 1 "nbbench_entry_points"']
    for number, name in enumerate(unit.kernels):
        lines += [
            f"constexpr auto nbbench_kernel_{number} = nbbench_kernel({_address(program, name)});",
            f"nbbench_export const auto nbbench_signature_{number} = "
            f"nbbench_describe({number}, nbbench_kernel_{number});",
            f"nbbench_export int nbbench_run_{number}(nbbench_launch* nbbench_request) "
            f"{{ return nbbench_run<nbbench_kernel_{number}>(nbbench_request); }}",
        ]
    for number, name in enumerate(unit.variables):
        lines.append(f"nbbench_export const auto nbbench_variable_{number} = nbbench_locate({name});")
    return "\n".join(lines) + "\n"


def _address(program: Program, name: str) -> str:
    """A kernel named like a maths function is among templates, from which only its own type can pick it."""
    for kernel in program.kernels:
        if kernel.qualified_name == name and hasattr(_MATHS, name) and hasattr(_MATHS, f"{name}f"):
            parameters = (each.text.partition("=")[0] for each in kernel.parameters)
            return f"static_cast<void (*)({', '.join(parameters)})>(&{name})"
    return f"&{name}"


def plain_library(files: dict[str, str]) -> bytes:
    """Return a shared library of nbbench's own C++, which starts in ``main.cpp``."""
    command = [*_command(), "-std=c++17", "-O2", "-shared", "-fPIC", "-fvisibility=hidden"]

    def build() -> Binary:
        image, log = _compiled(command, files)
        return Binary(image, {}, {}, log)

    return cached((_system(), command, files), build).image


def _system() -> tuple[object, ...]:
    return _version(_command()), platform.machine(), platform.libc_ver()


def _compiled(command: list[str], files: dict[str, str]) -> tuple[bytes, str]:
    try:
        with scratch_folder() as folder:
            for name, text in files.items():
                path = Path(folder, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8", errors="replace")
            # The stand-ins must come before any -I that names the real toolkit, and main.cpp before any -l.
            split = command.index("-shared")
            own = [f"-I{folder}/first", "-idirafter", f"{folder}/last", f"{folder}/main.cpp"]
            own += [f"-Wl,-T,{folder}/{name}" for name in files if name.endswith(".ld")]
            result = _run(
                [*command[:split], *own, *command[split:], "-o", f"{folder}/kernels.so"], TMPDIR=str(folder)
            )
            if result.returncode:
                raise CompileError(
                    result.stdout or f"The C++ compiler ended with status {result.returncode}."
                )
            return Path(folder, "kernels.so").read_bytes(), result.stdout.strip()
    except OSError as error:
        raise BackendError(
            f"Cannot compile in a temporary folder ({error}). Set TMPDIR to another."
        ) from None


def _build(program: Program, unit: Unit, command: list[str], files: dict[str, str]) -> Binary:
    image, log = _compiled(command, files)
    codes = _parameter_codes(image)
    return Binary(
        image=image,
        kernels={
            name: CompiledKernel(f"nbbench_run_{i}", codes[i], _code_digest(program, unit, name))
            for i, name in enumerate(unit.kernels)
        },
        variables={name: f"nbbench_variable_{i}" for i, name in enumerate(unit.variables)},
        log=log,
    )


def _code_digest(program: Program, unit: Unit, kernel: str) -> str:
    """Hash the text, since the emulator ignores much that matters on a GPU, such as ``#pragma unroll``."""
    code = without_comments("\n".join(program.device_code.values()))
    lines = [line.split() for line in code.split("\n") if line.strip() and not line.startswith("#line ")]
    parts = lines, kernel, unit.macros, program.flags, library_digests(program)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _message(log: str, program: Program) -> str:
    if missing := sorted(set(re.findall(r"undefined reference to `(.+)'", log))):
        return "\n".join(f"{name} is declared, but the device code does not define it." for name in missing)
    return with_causes(explain(log, program))


def _parameter_codes(image: bytes) -> dict[int, list[int]]:
    codes = {}
    for match in _SIGNATURE.finditer(image):
        number, count = struct.unpack("=2Q", match[1])
        codes[number] = list(struct.unpack_from(f"={count}Q", image, match.end()))
    return codes
