"""Compile a whole file with nvcc, host code included, into a shared library. That needs no driver."""

import hashlib
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from nbbench._backends.compiling.binary import SHARED_HEADERS, Binary, CompiledKernel, Unit, headers_in
from nbbench._backends.compiling.cache import cached
from nbbench._backends.compiling.prelude import all_code, includes, torch_aliases
from nbbench._backends.compiling.ptx import Ptx
from nbbench._backends.cuda.building import compiled_kernel, for_own_target, parameter_codes
from nbbench._backends.cuda.logs import tidied, with_source_lines
from nbbench._backends.discovery import find_tool
from nbbench._model.errors import BackendError, CompileError
from nbbench._model.program import Program
from nbbench._source.diagnostics import explain
from nbbench._source.library_headers import library_digests, linked_digests, linked_libraries, linker_folders
from nbbench._system.installation import install_command
from nbbench._system.scratch import scratch_folder

_OWN_HEADERS = Path(__file__).parent / "host_include"
_HEADERS_BY_USE = {r"\b__nv_fp8": "cuda_fp8.h", r"\bCUtensorMap\b": "cuda.h"}
# Without these, two libraries in one worker would share their templates' static variables.
_HOST_FLAGS = "-fPIC,-fvisibility=hidden,-fno-gnu-unique"
# A makefile may have these. But there is one target, one default stream and one output here, and
# nbbench's own headers need C++17 and give warnings.
_OVERRIDDEN = re.compile(
    r"(?:^|\0)--?(?:(?:arch|gpu-architecture|gencode|generate-code|code|default-stream|o|output-file|Werror)"
    r"[=\0 ][^\0]*|std[=\0 ]c\+\+(?:03|11|14)|(?:c|compile)(?=\0|$))"
)


@cache
def nvcc() -> tuple[Path, str]:
    """Return its path and its version."""
    if not (path := find_tool("nvcc")):
        raise BackendError(
            f"nvcc was not found. Put the toolkit's on PATH, or for CUDA 13 run: {install_command('nvcc')}"
        )
    done = subprocess.run([path, "--version"], capture_output=True, text=True)
    if not (version := re.search(r"\bV(\d+\.[\d.]+)", done.stdout)):
        raise BackendError(f"{path} does not start: {done.stderr.strip()}")
    return Path(path), version[1]


@dataclass(frozen=True)
class Nvcc:
    arch: str
    note = ""

    @property
    def description(self) -> str:
        return f"nvcc {nvcc()[1]}, {self.arch}"

    def compile(self, program: Program, unit: Unit) -> Binary:
        # Launchers share static variables, so they must come from one library. It is slow to build, too.
        plain = [each for each in program.kernels if each.is_launcher and not each.marker]
        unit = replace(unit, kernels=tuple(sorted({*unit.kernels, *(each.qualified_name for each in plain)})))
        return for_own_target(self.arch, partial(_compile, program, unit))


def _compile(program: Program, unit: Unit, target: str) -> Binary:
    code = all_code(program, unit)
    prelude = [*includes(code, program, _HEADERS_BY_USE), *torch_aliases(code), ""]
    text = "\n".join(prelude) + program.text(unit.macros) + "\n".join(_entry_points(program, unit))
    files = headers_in(SHARED_HEADERS) | headers_in(_OWN_HEADERS) | program.headers | {"main.cu": text}
    flags = _flags(program.flags, target)
    inputs = (nvcc(), files, library_digests(program), linked_digests(program), flags, unit)
    try:
        return cached(inputs, lambda: _build(program, unit, files, flags, inputs), has_host_code=True)
    except CompileError as error:
        raise CompileError(explain(str(error), program) + _remedy(str(error))) from None


def _remedy(log: str) -> str:
    if library := re.search(r"\b(cublas|cufft|curand|cusolver|cusparse)\w*\.h: No such file", log):
        version = ".".join(nvcc()[1].split(".")[:2])
        return f'\nTo install that library, run: pip install "cuda-toolkit[{library[1]}]=={version}.*"'
    if re.search(r"\b(torch|ATen|c10)/\S+: No such file", log):
        return (
            "\nBuild a PyTorch extension with load_inline, or leave out --compiler nvcc to time its kernels."
        )
    return ""


def _is_launcher(program: Program, name: str) -> bool:
    return any(each.is_launcher and each.qualified_name == name for each in program.kernels)


def _entry_points(program: Program, unit: Unit) -> Iterator[str]:
    """The macros are those of ``nbbench_entries.h``."""
    yield '#line 1 "nbbench_entry_points"'
    for index, name in enumerate(unit.kernels):
        yield f"NBBENCH_{'LAUNCHER' if _is_launcher(program, name) else 'KERNEL'}({index}, {name})"
    for index, name in enumerate(unit.variables):
        yield f"NBBENCH_VARIABLE({index}, {name})"
    yield ""


def _flags(given: Sequence[str], target: str) -> list[str]:
    text = "\0".join(given)
    target = "".join(re.findall(r"(?:^|\0)--?(?:arch|gpu-architecture)[=\0](sm_\w+)", text)[-1:]) or target
    given = list(filter(None, _OVERRIDDEN.sub("", text).split("\0")))
    defaults = {
        "-std=c++17": "std",
        "-O2": r"O\d|optimize",
        "-lineinfo": "lineinfo|generate-line-info|G$|device-debug",
        "-nodlink": "rdc|relocatable-device-code",
    }
    flags = [
        default for default, own in defaults.items() if not any(re.match(f"--?({own})", f) for f in given)
    ]
    wrapped = re.findall(r"^NBBENCH_WRAP\w*\((\w+)", "".join(headers_in(_OWN_HEADERS).values()), re.MULTILINE)
    linker = ",".join(["-Bsymbolic", *(f"--wrap={name}" for name in wrapped)])
    own = [
        "-shared",
        "--expt-relaxed-constexpr",
        "--extended-lambda",
        "-Xptxas=-v",
        f"-Xcompiler={_HOST_FLAGS}",
    ]
    return [
        f"-gencode=arch=compute_{target[3:]},code={target}",
        *flags,
        *own,
        f"-Xlinker={linker}",
        *_with_libraries(given),
    ]


def _with_libraries(given: Sequence[str]) -> Iterator[str]:
    """NVIDIA's wheels have their libraries under numbered names only, and the loader does not look there."""
    toolkit = nvcc()[0].resolve().parents[1]
    folders = [
        *linker_folders(given),
        *(each for each in (toolkit / "lib", toolkit / "lib64") if each.is_dir()),
    ]
    for folder in folders:
        yield from (f"-L{folder}", f"-Xlinker=-rpath={folder}")
    for flag in given:
        names = linked_libraries([flag])
        if not names:
            yield flag
        # The worker has loaded the driver's library already.
        for name in (each for each in names if each != "cuda"):
            found = (path.name for folder in folders for path in sorted(folder.glob(f"lib{name}.so*")))
            yield f"-l:{file}" if (file := next(found, None)) else f"-l{name}"


def _build(program: Program, unit: Unit, files: dict[str, str], flags: list[str], inputs: object) -> Binary:
    with scratch_folder() as folder:
        for file, text in files.items():
            (folder / file).write_text(text, errors="replace")
        command: list[str | Path] = [
            nvcc()[0],
            folder / "main.cu",
            "-o",
            folder / "main.so",
            f"-I{folder}",
            *flags,
        ]
        done = subprocess.run(
            [*command, "--keep", "--keep-dir", folder],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            env=os.environ | {"TMPDIR": str(folder), "LC_ALL": "C"},
        )
        log = tidied(done.stdout.replace(f"{folder}/", ""))
        ptx = "".join(path.read_text(errors="replace") for path in folder.glob("main*.ptx"))
        if done.returncode:
            raise CompileError(with_source_lines(log, lambda: ptx, program.files))
        cubins = [path for path in sorted(folder.glob("main*.cubin")) if "dlink" not in path.name]
        if not (cubins and (folder / "main.so").exists()):
            raise CompileError(f"These flags give no library with machine code: {' '.join(program.flags)}")
        cubin, library = cubins[-1].read_bytes(), (folder / "main.so").read_bytes()
    toolchain = [nvcc()[1], *(flag for flag in flags if not flag.startswith(("-D", "-I")))]
    parts = Ptx(ptx)

    def kernel(index: int, name: str) -> CompiledKernel:
        signature = _found(rf"_ZN7nbbench9signatureILi{index}E\w+", ptx)
        if _is_launcher(program, name):
            # Any edit may change what host code does.
            code = hashlib.sha256(ascii((name, inputs)).encode()).hexdigest()[:16]
            entry = f"nbbench_launcher_{index}"
            return CompiledKernel(name, parameter_codes(signature), code, entry=entry, is_launcher=True)
        symbol = _found(rf"(?<=nbbench_symbol_{index} = )[\w$]+", ptx)
        return replace(
            compiled_kernel(symbol, signature, parts, toolchain, log), entry=f"nbbench_kernel_{index}"
        )

    return Binary(
        image=cubin + library,
        kernels={name: kernel(index, name) for index, name in enumerate(unit.kernels)},
        variables={name: f"nbbench_variable_{index}" for index, name in enumerate(unit.variables)},
        log=log,
        ptx=ptx,
        library_start=len(cubin),
        linked={path: digest for path, digest in linked_digests(program).items() if path.endswith(".so")},
    )


def _found(pattern: str, ptx: str) -> str:
    if match := re.search(pattern, ptx):
        return match[0]
    raise CompileError(f"nvcc {nvcc()[1]} has left one of nbbench's entry points out of its PTX.")
