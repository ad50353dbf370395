"""Follow ``#include``: take the user's headers along, keep CUDA's, and drop the host's."""

import re
from collections.abc import Sequence
from pathlib import Path

from nbbench._errors import InputError
from nbbench._source.lexer import Directive
from nbbench._source.parsed_file import ParsedFile
from nbbench._source.program import SourceFile
from nbbench._text import plain, read_text

MAX_SOURCE_BYTES = 2 << 20

_DEVICE_HEADER = re.compile(
    r"cuda_(fp4|fp6|fp8|fp16|bf16|pipeline\w*|awbarrier\w*)\.h|cooperative_groups.*|mma\.h|cuComplex\.h"
    r"|math_constants\.h|cuda/.*|nv/target|cub/(block|warp|thread)/.*|cub/util_(type|ptx)\.cuh"
)
_HOST_HEADER = re.compile(r"cuda\w*\.h|device_\w+\.h|cu(blas|fft|rand|dnn|sparse)\w*\.h|std\w+\.h|math\.h")
_INCLUDE = re.compile(r'<([^>]+)>|"([^"]+)"')


def check_size(size: int) -> None:
    """Refuse more source than nbbench reads."""
    if size > MAX_SOURCE_BYTES:
        raise InputError(
            f"The source and its headers are over the limit of {MAX_SOURCE_BYTES >> 20} MiB. "
            "Pass a large library's folder straight to the compiler, with -X -I/path/to/include."
        )


def read_source(path: Path, name: str) -> SourceFile:
    """Read a CUDA file, which messages will call `name`."""
    if path.is_file():
        check_size(path.stat().st_size)
    return SourceFile(name, plain(read_text(path)))


class IncludeTree:
    """A main file and the user's headers that it reaches."""

    def __init__(self, main: SourceFile, folder: Path, folders: Sequence[Path], flags: Sequence[str]) -> None:
        self._folders = folders
        self._library_folders = [Path(flag[2:]) for flag in flags if flag.startswith("-I")]
        self._names: dict[Path, str] = {}
        self._size = 0
        # By the name that the compiler sees.
        self.files: dict[str, ParsedFile] = {}
        # What to write in place of an include, by file and directive.
        self.replacements: dict[tuple[str, Directive], str] = {}
        self.missing: list[str] = []
        self._add("main.cu", main, folder)

    def _add(self, key: str, file: SourceFile, folder: Path) -> None:
        self._size += len(file.text.encode(errors="replace"))
        check_size(self._size)
        self.files[key] = parsed = ParsedFile(file)
        for directive in parsed.directives:
            if directive.keyword == "include" and (match := _INCLUDE.match(directive.rest)):
                replacement = self._resolve((match[1] or match[2]).replace("\\", "/"), folder, bool(match[2]))
                self.replacements[key, directive] = replacement

    def _resolve(self, name: str, folder: Path, is_quoted: bool) -> str:
        if _DEVICE_HEADER.fullmatch(name) or _find(name, self._library_folders):
            return f"#include <{name}>"
        is_host = bool(_HOST_HEADER.fullmatch(name))
        path = _find(name, [folder] * is_quoted + list(self._folders))
        # -I may name the toolkit's own folder, whose host headers NVRTC cannot read.
        if path is None or (is_host and (path.parent / "cuda_runtime_api.h").exists()):
            self.missing += [name] * (is_quoted and not is_host)
            return ""
        if path not in self._names:
            self._names[path] = f"nbbench_header_{len(self._names)}.h"
            self._add(self._names[path], read_source(path, name), path.parent)
        return f'#include "{self._names[path]}"'


def _find(name: str, folders: Sequence[Path]) -> Path | None:
    try:
        return next(((folder / name).resolve() for folder in folders if (folder / name).is_file()), None)
    except OSError:  # Not a possible file name.
        return None
