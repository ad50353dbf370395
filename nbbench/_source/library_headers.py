"""The headers that the compiler reads by itself, from folders that ``-X -I`` names."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from nbbench._model.program import Program
from nbbench._source.digests import file_digest
from nbbench._source.macros import Macro
from nbbench._system.installation import working_folder
from nbbench._system.reading import read_text

# A macro may hold the name for a later ``#include NAME``.
_NAMED_HEADER = re.compile(
    r'^[ \t]*#[ \t]*(?:include\w*|define[ \t]+\w+)[ \t]*["<]([^">\n]+)[">]', re.MULTILINE
)
_PLAIN_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+(.*)", re.MULTILINE)


def library_folders(flags: Sequence[str]) -> list[Path]:
    """List the folders that compiler flags add to the include path."""
    return [Path(folder).absolute() for folder in _values(flags, "-I|--include-path[= ]")]


def library_digests(program: Program) -> list[str]:
    """Hash each such header that the program could reach, whatever its ``#if`` lines say."""
    folders = library_folders(program.flags)
    names = _values(program.flags, "-include[= ]|--pre-include[= ]")
    if not (folders or names):
        return []
    return header_digests([*names, *headers_named_in("\n".join(program.device_code.values()))], folders)


def header_digests(names: Iterable[str], folders: Sequence[Path]) -> list[str]:
    """Hash the headers of these names in the working folder or `folders`, and those that they include."""
    return list(digests_with_includes(files_named(names, [working_folder(), *folders]), folders).values())


def headers_named_in(text: str) -> list[str]:
    return _NAMED_HEADER.findall(text)


def library_macros(flags: Sequence[str], includes: Iterable[str]) -> list[Macro]:
    """List the macros without parameters that these ``#include`` lines bring from such folders."""
    folders = library_folders(flags)
    paths = files_named(headers_named_in("\n".join(includes)), folders)
    headers = digests_with_includes(paths, folders)
    return [macro for path, digest in headers.items() if digest for macro in _macros_of_file(path, digest)]


def linked_libraries(flags: Sequence[str]) -> list[str]:
    names = _values(flags, r"-l(?!ineinfo$|ib$|ink$|to$|dir\b|toir$)|--library[= ]")
    return [name for each in names for name in each.split(",")]


def linker_folders(flags: Sequence[str]) -> list[Path]:
    return [Path(folder).absolute() for folder in _values(flags, "-L|--library-path[= ]")]


def linked_digests(program: Program) -> dict[str, str]:
    """Hash the libraries from those folders, and the sources and objects that flags name."""
    names = [f"lib{name}.{ending}" for name in linked_libraries(program.flags) for ending in ("a", "so")]
    own = files_named((flag for flag in program.flags if not flag.startswith("-")), [working_folder()])
    sources = [path for path in own if path.suffix not in (".a", ".o", ".so")]
    libraries = files_named(names, linker_folders(program.flags))
    digests = {path: file_digest(path) for path in libraries + own} | digests_with_includes(sources)
    return {str(path): digest for path, digest in digests.items()}


def digests_with_includes(paths: Iterable[Path], folders: Sequence[Path] = ()) -> dict[Path, str]:
    """Hash files, and those that they include from beside themselves or from `folders`."""
    digests: dict[Path, str] = {}
    waiting = list(paths)
    while waiting:
        if (path := waiting.pop()) not in digests:
            digests[path] = file_digest(path)
            if digests[path]:
                waiting += files_named(_headers_of_file(path, digests[path]), [path.parent, *folders])
    return digests


def files_named(names: Iterable[str], folders: Sequence[Path]) -> list[Path]:
    """List the files that have one of the `names` in one of the `folders`."""
    candidates = (folder / name for name in names for folder in folders)
    # Unlike Path.is_file, this takes a name that no file could have.
    return [Path(os.path.normpath(path)) for path in candidates if os.path.isfile(path)]  # noqa: PTH113


def _values(flags: Sequence[str], spellings: str) -> list[str]:
    """A value may also be the next flag, as in ``["-I", "lib"]``."""
    texts = (
        f"{flag} {after}" if re.fullmatch(spellings, flag) or re.fullmatch(spellings, f"{flag} ") else flag
        for flag, after in zip(flags, [*flags[1:], ""], strict=False)
    )
    matches = (re.fullmatch(rf"(?:{spellings})=?\s*(\S.*)", text) for text in texts)
    return [match[1] for match in matches if match]


@lru_cache(maxsize=8192)
def _headers_of_file(path: Path, digest: str) -> list[str]:
    """`digest` is for the cache."""
    return headers_named_in(read_text(path))


@lru_cache(maxsize=8192)
def _macros_of_file(path: Path, digest: str) -> list[Macro]:
    """`digest` is for the cache."""
    return [Macro(name, None, body) for name, body in _PLAIN_MACRO.findall(read_text(path))]
