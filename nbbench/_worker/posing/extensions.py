"""Keep the PyTorch extensions that a solution builds in nbbench's cache, and say which have failed."""

import copy
import importlib
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from nbbench._backends.compiling.binary import Binary
from nbbench._backends.compiling.cache import cached
from nbbench._model.errors import CompileError
from nbbench._model.program import Program
from nbbench._model.text import shorten
from nbbench._source.diagnostics import first_error
from nbbench._source.library_headers import digests_with_includes, library_folders, linked_digests
from nbbench._worker.posing.loading import own_folder

_LONGEST_CAUSE = 200
_PATHS = ("sources", "extra_include_paths", "build_directory")
_FLAGS = ("extra_cflags", "extra_cuda_cflags", "extra_ldflags")
_VARIABLES = ("TORCH_CUDA_ARCH_LIST", "CXX", "CC", "NVCC_", "PYTORCH_NVCC")


class Extensions:
    """PyTorch would build again for a file that was written again or elsewhere, and keeps no failure."""

    def __init__(self, arch: str) -> None:
        self._arch, self._library = arch, importlib.import_module("torch.utils.cpp_extension")
        # By the extension's name. A solution may catch the error, and fall back on PyTorch without a word.
        self.failures: dict[str, str] = {}
        self.has_built = False
        self.after_build: Callable[[], object] = lambda: None
        steps: dict[str, Callable[..., Any]] = {
            "load": _in_own_folder,
            "load_inline": _in_own_folder,
            "_write_ninja_file_and_build_library": self._provide,
        }
        for name, wrapper in steps.items():
            setattr(self._library, name, partial(wrapper, getattr(self._library, name)))

    def _provide(self, build: Callable[..., None], **order: Any) -> None:
        """Leave the library where PyTorch will load it from."""
        name, is_program = order["name"], order.get("is_standalone")
        path = Path(order["build_directory"], name if is_program else f"{name}.so")
        # Otherwise its error would lack the compiler's words.
        order["verbose"] = False
        inputs = self._inputs(order)

        def built() -> Binary:
            try:
                build(**copy.deepcopy(order))  # It adds to the lists.
            except RuntimeError as error:
                raise CompileError(str(error)) from None
            finally:
                if self._inputs(order) != inputs:
                    raise RuntimeError(f"The sources of {name} were changed while it was being built.")
            return Binary(path.read_bytes(), {}, {}, "")

        try:
            image = cached(inputs, built, has_host_code=True).image
        except CompileError as error:
            # Or PyTorch would take it for built when the solution asks again.
            self._library.JIT_EXTENSION_VERSIONER.entries.pop(name, None)
            cause = shorten(first_error(str(error)), _LONGEST_CAUSE)
            self.failures[name] = f"Its extension {name} did not build: {cause}"
            raise RuntimeError(f"{self.failures[name]}\n{error}") from None
        finally:
            self.has_built = True
            self.after_build()
        self.failures.pop(name, None)
        path.unlink(missing_ok=True)  # Some process may have loaded the old one.
        path.touch(0o700)
        path.write_bytes(image)

    def _inputs(self, order: Mapping[str, Any]) -> object:
        """Files count by their contents, wherever they lie."""
        sources = [Path(each).absolute() for each in order["sources"]]
        # They reach the compiler through a shell.
        words = shlex.split(" ".join(flag for name in _FLAGS for flag in order[name]))
        folders = [Path(each).absolute() for each in (*order["extra_include_paths"], *words)]
        folders = [*filter(os.path.isdir, folders), *library_folders(words)]
        files = [(path.name, digest) for path, digest in digests_with_includes(sources, folders).items()]
        flags = {name: value for name, value in order.items() if name not in _PATHS}
        return files, [*linked_digests(Program(flags=tuple(words))).values()], flags, self._toolchain()

    def _toolchain(self) -> object:
        compilers = self._library.get_cxx_compiler(), "gcc", f"{self._library.CUDA_HOME}/bin/nvcc"
        installed = [(path, Path(path).stat().st_mtime) for path in map(shutil.which, compilers) if path]
        variables = sorted(each for each in os.environ.items() if each[0].startswith(_VARIABLES))
        return sys.version, torch.__version__, torch.__file__, self._arch, installed, variables


def _in_own_folder(load: Callable[..., Any], name: str, *positional: Any, **keywords: Any) -> Any:
    """Solutions are built side by side, and often share the names of their extensions and folders."""
    # PyTorch adds to the lists, and a model is constructed more than once.
    positional, keywords = copy.deepcopy((positional, keywords))
    if chosen := keywords.get("build_directory"):
        keywords["extra_include_paths"] = [*(keywords.get("extra_include_paths") or ()), str(chosen)]
    (folder := own_folder() / ".extensions" / name).mkdir(parents=True, exist_ok=True)
    return load(name, *positional, **keywords | {"build_directory": str(folder)})


@cache
def take_over(arch: str) -> Extensions:
    """This holds for good, since a process serves one solution."""
    return Extensions(arch)
