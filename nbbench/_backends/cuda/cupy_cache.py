"""Make CuPy's cache on disk notice an edit to a header of the user's ``RawKernel``."""

import functools
from collections.abc import Sequence
from typing import Any

from cupy.cuda import compiler

from nbbench._source.library_headers import header_digests, headers_named_in, library_folders
from nbbench._system.installation import is_in_library


def key_by_headers() -> None:
    """CuPy's key holds the source and the options alone, so the source gets a comment with the hashes."""
    compile_module = compiler._compile_module_with_cache  # noqa: SLF001

    @functools.wraps(compile_module)
    def with_hashes(source: str, options: Sequence[str] = (), *arguments: Any, **keywords: Any) -> Any:
        return compile_module(source + hashes_of_headers(source, options), options, *arguments, **keywords)

    compiler._compile_module_with_cache = with_hashes  # noqa: SLF001


def hashes_of_headers(source: str, options: Sequence[str]) -> str:
    """Return a comment that changes with the user's headers, or "" if the source has none."""
    folders = [
        folder
        for folder in library_folders(options)
        if not (is_in_library(str(folder)) or (folder / "cuda_runtime.h").exists())
    ]
    return "".join(f"\n// {digest}" for digest in header_digests(headers_named_in(source), folders))
