"""Benchmark CUDA kernels from a notebook cell or a script.

In a notebook, run ``%load_ext nbbench`` and start a cell with ``%%nbbench``; ``%%nbbench?``
lists the options. In a script, build a `Benchmark` and call its ``run`` method.

The names in ``__all__`` are public. Modules that start with an underscore are not.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nbbench._benchmark.benchmark import Benchmark, last
    from nbbench._benchmark.grading.grading import grade
    from nbbench._benchmark.hooks import Hooks, add_hooks, remove_hooks
    from nbbench._engine.placement import devices
    from nbbench._engine.pool import shutdown
    from nbbench._model.axes import pow2
    from nbbench._model.ctype import CType, ctype
    from nbbench._model.device import Device
    from nbbench._model.errors import BackendError, CompileError, InputError, Interrupted, NbbenchError
    from nbbench._report.explanation.explanation import Explanation
    from nbbench._report.fuzzing import Fuzzing
    from nbbench._report.plots.plot import plot
    from nbbench._results.comparison import compare
    from nbbench._results.formats.files import load
    from nbbench._results.journal.reading import history
    from nbbench._worker.setup.state import State

if os.name == "nt":
    raise ImportError("nbbench does not run on native Windows. Use WSL2, where CUDA works too.")

importlib.import_module("nbbench._system.as_imported").watch_imports()

__version__: str

__all__ = [
    "BackendError",
    "Benchmark",
    "CType",
    "CompileError",
    "Device",
    "Explanation",
    "Fuzzing",
    "Hooks",
    "InputError",
    "Interrupted",
    "NbbenchError",
    "State",
    "add_hooks",
    "compare",
    "ctype",
    "devices",
    "grade",
    "history",
    "last",
    "load",
    "plot",
    "pow2",
    "remove_hooks",
    "shutdown",
]

# Names load on first use, so that a worker imports no pandas or matplotlib.
_NAMES_BY_MODULE = {
    "_model.axes": ["pow2"],
    "_benchmark.benchmark": ["Benchmark", "last"],
    "_benchmark.grading.grading": ["grade"],
    "_engine.placement": ["devices"],
    "_engine.pool": ["shutdown"],
    "_model.errors": ["BackendError", "CompileError", "InputError", "Interrupted", "NbbenchError"],
    "_benchmark.hooks": ["Hooks", "add_hooks", "remove_hooks"],
    "_worker.setup.state": ["State"],
    "_report.explanation.explanation": ["Explanation"],
    "_report.fuzzing": ["Fuzzing"],
    "_report.plots.plot": ["plot"],
    "_results.comparison": ["compare"],
    "_results.journal.reading": ["history"],
    "_results.formats.files": ["load"],
    "_model.device": ["Device"],
    "_model.ctype": ["CType", "ctype"],
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("nbbench._system.installation").version()
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(importlib.import_module(f"nbbench.{module}"), name)
    raise AttributeError(f"module 'nbbench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def load_ipython_extension(shell: Any) -> None:
    """Register ``%%nbbench``. IPython calls this for ``%load_ext nbbench``."""
    # The worker starts first, so that its imports overlap ours.
    importlib.import_module("nbbench._engine.pool").pool.warm_up()
    importlib.import_module("nbbench._notebook.magic").register(shell)
