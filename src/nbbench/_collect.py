"""Find the benchmarks in a notebook or a Python file."""

import json
import re
import runpy
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from nbbench._benchmark import Benchmark
from nbbench._cell import parse_cell
from nbbench._errors import InputError, NbbenchError
from nbbench._notebook.magic import register
from nbbench._reading import read_text

_MAGIC_CELL = re.compile(r"\s*%%?nbbench\b(?!\?)([^\n]*)\n?(.*)", re.DOTALL)


def collect(path: Path) -> Iterator[Benchmark]:
    """Yield each benchmark, unmeasured. The working directory must be the file's folder."""
    return _from_notebook(path) if path.suffix == ".ipynb" else _from_script(path)


def _from_script(path: Path) -> Iterator[Benchmark]:
    sys.path.insert(0, str(path.parent))
    try:
        variables = runpy.run_path(str(path), run_name="__nbbench__")
    except NbbenchError:
        raise
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        where = path.name + "".join(f", line {line}" for line in lines[-1:])
        raise InputError(f"{where}: {type(error).__name__}: {error}") from None
    values = (
        item for value in variables.values() for item in (value if type(value) in (list, tuple) else [value])
    )
    yield from dict.fromkeys(value for value in values if isinstance(value, Benchmark))


def _from_notebook(path: Path) -> Iterator[Benchmark]:
    """Run the plain cells up to the last benchmark, except those that use an earlier one's results."""
    cells = _code_cells(path)
    while cells and not _MAGIC_CELL.match(cells[-1][1]):
        cells.pop()
    sys.path.insert(0, str(path.parent))
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    magics = register(shell)
    results = {"last"}
    for number, text in cells:
        try:
            if magic := _MAGIC_CELL.match(text):
                cell = parse_cell(magic[1], magic[2], shell.user_ns, magics.default_options())
                results.add(cell.variable or "last")
                yield cell.benchmark()
            else:
                _run_plain_cell(shell, text, results)
        except Exception as error:
            text = str(error) if isinstance(error, NbbenchError) else f"{type(error).__name__}: {error}"
            raise InputError(f"{path.name}, cell {number}: {text}") from None


def _run_plain_cell(shell: Any, text: str, results: set[str]) -> None:
    code = compile(shell.transform_cell(text), "<cell>", "exec")
    if results & set(code.co_names):
        # What such a cell assigns is missing too.
        results.update(re.findall(r"^(\w+)\s*=[^=]", text, re.MULTILINE))
    else:
        shell.run_cell(text, silent=True).raise_error()


def _code_cells(path: Path) -> list[tuple[int, str]]:
    try:
        cells = enumerate(json.loads(read_text(path))["cells"], 1)
        return [(number, "".join(cell["source"])) for number, cell in cells if cell["cell_type"] == "code"]
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError(
            f"{path.name} is not a Jupyter notebook ({type(error).__name__}: {error})."
        ) from None
