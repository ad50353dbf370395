"""Follow ``#include``: take the user's headers along, keep CUDA's, and drop the host's."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from nbbench._model.errors import InputError
from nbbench._model.program import SourceFile
from nbbench._model.text import plain
from nbbench._source import lexer
from nbbench._source.library_headers import library_folders
from nbbench._source.macros import Macro, MacroTable, defined_by
from nbbench._source.parsed_file import ParsedFile, live_code
from nbbench._system.reading import read_text

# In Shift-JIS and Big5, a character's second byte may be a backslash's. It must not join two lines.
_HALF_A_CHARACTER = re.compile(r"(?<=[^\x00-\x7f])\\$", re.MULTILINE)
MAX_SOURCE_BYTES = 2 << 20

_DEVICE_HEADER = re.compile(
    r"cuda_(fp4|fp6|fp8|fp16|bf16|pipeline\w*|awbarrier\w*)\.h|cooperative_groups(/\w+)?\.h|mma\.h"
    r"|cuComplex\.h|math_constants\.h|cuda/[\w/]+|nv/target|cub/(block|warp|thread)/\w+\.cuh"
    r"|cub/util_(type|ptx)\.cuh"
)
_HOST_HEADER = re.compile(
    r"(cuda(_runtime\w*|_profiler_api)?|device_\w+|cu(blas|fft|rand|dnn|sparse)\w*|std\w+|math|time|assert)\.h"
    r"|(cub|thrust|ATen|c10|torch|sys)/.*"
)
_INCLUDE = re.compile(r'<([^>]+)>|"([^"]+)"')


def check_size(size: int) -> None:
    if size > MAX_SOURCE_BYTES:
        raise InputError(
            f"The source and its headers are over the limit of {MAX_SOURCE_BYTES >> 20} MiB. "
            "Pass a large library's folder straight to the compiler, with -X -I/path/to/include."
        )


def source_text(path: Path) -> str:
    """Return a CUDA file's text as it is compiled."""
    return _HALF_A_CHARACTER.sub("", plain(read_text(path)))


def read_source(path: Path, name: str) -> SourceFile:
    if path.is_file():
        check_size(path.stat().st_size)
    return SourceFile(name, source_text(path), path=str(path.resolve()))


class IncludeTree:
    """A main file and the user's headers that it reaches. With `has_host_code`, no header is dropped."""

    def __init__(
        self,
        main: SourceFile,
        folder: Path,
        folders: Sequence[Path],
        flags: Sequence[str],
        has_host_code: bool,
    ) -> None:
        self.has_host_code = has_host_code
        self._folders = [each for each in folders if not _is_toolkit(each)]
        self._library_folders = library_folders(flags)
        self._names: dict[Path, str] = {}
        self._size = 0
        # What to write in place of an include, by file and by what follows the keyword.
        self.replacements: dict[tuple[str, str], str] = {}
        self._dropped: dict[str, bool] = {}
        check_size(len(main.text))
        self._found = [("main.cu", main, folder)]
        codes, macros = [], []
        for key, file, home in self._found:  # It grows as headers are found.
            codes.append(live_code(file))
            macros += self._follow(key, file, codes[-1], home)
        self.macros = MacroTable(macros)
        # By the name that the compiler sees.
        self.files = {
            key: ParsedFile(file, code, self.macros)
            for (key, file, _), code in zip(self._found, codes, strict=True)
        }

    def missing(self, device_words: Collection[str]) -> tuple[str, ...]:
        """Name the headers not found that look like the user's, or like a library that device code uses."""
        return tuple(
            name
            for name, is_quoted in self._dropped.items()
            if is_quoted or (name.rpartition("/")[0] and name.partition("/")[0] in device_words)
        )

    def _follow(self, key: str, file: SourceFile, code: str, folder: Path) -> list[Macro]:
        self._size += len(file.text.encode(errors="replace"))
        check_size(self._size)
        directives = lexer.directives(code)
        for directive in directives:
            if directive.keyword == "include" and (match := _INCLUDE.match(directive.rest)):
                name = (match[1] or match[2]).replace("\\", "/")
                self.replacements[key, directive.rest] = self._resolve(name, folder, bool(match[2]))
        return list(defined_by(directives))

    def _resolve(self, name: str, folder: Path, is_quoted: bool) -> str:
        path = _find(name, [folder, *self._folders] if is_quoted else self._folders)
        if path is None:
            if self.has_host_code or _DEVICE_HEADER.fullmatch(name) or _find(name, self._library_folders):
                return f"#include <{name}>"
            if not _HOST_HEADER.fullmatch(name):
                self._dropped[name] = is_quoted
            return ""
        if path not in self._names:
            self._names[path] = f"nbbench_header_{len(self._names)}.h"
            # Messages find a file by its name, which two folders may share.
            is_taken = any(file.name == name for _, file, _ in self._found)
            self._found.append(
                (self._names[path], read_source(path, str(path) if is_taken else name), path.parent)
            )
        return f'#include "{self._names[path]}"'


def _is_toolkit(folder: Path) -> bool:
    """A makefile's -I often names CUDA's own headers, which the backend supplies."""
    return any(_find(name, [folder]) for name in ("cuda_runtime_api.h", "cuda/std/version"))


def _find(name: str, folders: Sequence[Path]) -> Path | None:
    try:
        return next(((folder / name).resolve() for folder in folders if (folder / name).is_file()), None)
    except OSError:  # Not a possible file name.
        return None
