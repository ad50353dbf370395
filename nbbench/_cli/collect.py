"""Find the benchmarks in a notebook or a Python file."""

import ast
import asyncio
import contextlib
import functools
import inspect
import json
import re
import runpy
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import no_var_expand
from traitlets.config import Config

from nbbench._benchmark.benchmark import Benchmark, benchmark_from, controller_of
from nbbench._model.errors import InputError, NbbenchError
from nbbench._notebook.magic import register
from nbbench._syntax.cell import parse_cell
from nbbench._system.reading import read_text


def script_benchmarks(path: Path) -> list[Benchmark]:
    """Run a Python file, and return its benchmarks, unmeasured."""

    def where(error: BaseException) -> str:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        return path.name + "".join(f", line {line}" for line in lines[-1:])

    with _failures_at(where):
        variables = runpy.run_path(str(path), run_name="__nbbench__")
    values = []
    for value in variables.values():
        if type(value) in (list, tuple):
            values.extend(value)
        else:
            values.append(value)
    return list(dict.fromkeys(value for value in values if isinstance(value, Benchmark)))


class NotebookReader:
    """Runs a notebook up to its last benchmark, with a magic that hands each benchmark to `found`.

    `found` also gets a key, which stays if the benchmark is defined again, and whether a later cell does so.
    """

    def __init__(self, path: Path, found: Callable[[object, Benchmark, bool], None]) -> None:
        self._path = path
        self._found = found
        self._cells_left = deque(_code_cells(path))
        while self._cells_left and "%nbbench" not in self._cells_left[-1][1]:
            self._cells_left.pop()
        self.code = "\n".join(text for _, text in self._cells_left)
        self._shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
        self._magics = register(self._shell)
        # Names that would hold results, which do not exist yet.
        self._missing: set[str] = set()

    def read(self) -> None:
        self._shell.register_magic_function(
            no_var_expand(functools.partial(self._collect)), "line_cell", "nbbench"
        )
        try:
            while self._cells_left:
                number, text = self._cells_left.popleft()
                with _failures_at(lambda _, number=number: f"{self._path.name}, cell {number}"):
                    code = self._shell.transform_cell(text)
                    file_name = self._shell.compile.cache(code, number)
                    for statement in ast.parse(code, file_name).body:
                        self._run(statement, file_name)
        finally:
            self._shell.register_magics(self._magics)

    def _collect(self, line: str, body: str = "") -> None:
        cell = parse_cell(line, body, self._shell.user_ns, self._magics.default_options())
        benchmark = benchmark_from(cell.variable, cell.definition)
        for name in sorted(
            controller_of(benchmark).measurements.revision.setup.facts.names_read & self._missing
        ):
            warnings.warn(f"{name} is not set, since it comes from a benchmark's results.", stacklevel=1)
        again = re.compile(rf"\s*%%?nbbench[ \t]+{cell.variable}(\s|$)")
        comes_again = bool(cell.variable) and any(again.match(text) for _, text in self._cells_left)
        self._found(cell.variable or object(), benchmark, comes_again)
        self._missing.update(filter(None, [cell.variable]))

    def _run(self, statement: ast.stmt, file_name: str) -> None:
        nodes = list(ast.walk(statement))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
        assigned = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            assigned = {statement.name}
        calls_last = "nbbench" in read and any(getattr(node, "attr", "") == "last" for node in nodes)
        if calls_last or read & self._missing:
            # An earlier value must not stand in for the one that this would have assigned.
            self._missing |= assigned
            for name in assigned:
                self._shell.user_ns.pop(name, None)
            return
        self._missing -= assigned
        code = compile(ast.Module([statement], []), file_name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        with self._shell.builtin_trap:
            if inspect.iscoroutine(outcome := eval(code, self._shell.user_ns)):
                asyncio.run(outcome)


@contextlib.contextmanager
def _failures_at(where: Any) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except (Exception, SystemExit) as error:
        text = str(error) if isinstance(error, NbbenchError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{where(error)}: {text}") from None


def _code_cells(path: Path) -> list[tuple[int, str]]:
    try:
        cells = enumerate(json.loads(read_text(path))["cells"], 1)
        return [(number, "".join(cell["source"])) for number, cell in cells if cell["cell_type"] == "code"]
    except (json.JSONDecodeError, KeyError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path.name} is not a Jupyter notebook ({type(error).__name__}: {error})."
        ) from None
