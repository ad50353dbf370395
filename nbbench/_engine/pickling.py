"""Pickle the user's Python for a worker, which may be on another machine."""

import ast
import contextlib
import inspect
import io
import linecache
import site
import sys
import sysconfig
import types
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import cloudpickle

from nbbench._model.errors import InputError
from nbbench._model.job import HIDING_BUILT_INS, Setup
from nbbench._model.program import SourceFile, place


def setup_from_part(part: SourceFile, notebook: Mapping[str, Any], taken_names: list[str]) -> Setup:
    """Snapshot the notebook variables that a Python part reads, except those that `taken_names` hide."""
    read, unsent = frozenset(_names_read(part)), {}
    variables = {
        name: notebook[name] for name in sorted(read & notebook.keys() - {*taken_names, *HIDING_BUILT_INS})
    }
    try:
        pickled = _pickled(variables)
    except Exception:
        unsent = {
            name: f"{why}. Create it in the Python part instead."
            for name, why in _unpicklable(variables).items()
        }
        pickled = _pickled({name: value for name, value in variables.items() if name not in unsent})
    return Setup(part.text, python_part=part, names_read=read, variables=pickled, unsent=unsent)


def setup_from_function(function: Callable[..., Any]) -> Setup:
    """Snapshot a set-up function with all that it refers to."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    text = _source_of(code) if code else type(function).__qualname__
    return Setup(text, function=sendable(function, "The setup function"))


@lru_cache(maxsize=8)
def _source_of(code: types.CodeType) -> str:
    try:
        return inspect.getsource(code)
    except OSError:  # It was typed at a prompt.
        return repr((code.co_code, code.co_names))


def sendable(value: Any, description: str) -> bytes:
    """Pickle a function or an object together with the code of its own script."""
    try:
        with _by_value(sys.modules.get(getattr(value, "__module__", ""))):
            return _pickled(value)
    except Exception as error:
        used = inspect.getclosurevars(value) if isinstance(value, types.FunctionType) else None
        culprits = list(_unpicklable({**used.globals, **used.nonlocals})) if used else []
        culprit = "".join(f", which uses {name}," for name in culprits[:1])
        raise InputError(f"{description}{culprit} cannot be sent to the worker: {error}") from None


def _names_read(part: SourceFile) -> set[str]:
    """Return the names that a Python part may read before it assigns them."""
    read: set[str] = set()
    assigned: set[str] = set()
    for statement in _parsed(part).body:
        names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        updated = [node.target for node in ast.walk(statement) if isinstance(node, ast.AugAssign)]
        read |= {name.id for name in names if isinstance(name.ctx, ast.Load) or name in updated} - assigned
        if isinstance(statement, ast.Assign):
            targets = (node for target in statement.targets for node in ast.walk(target))
            assigned |= {node.id for node in targets if isinstance(node, ast.Name)}
        elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
            assigned.add(statement.name)
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            assigned |= {alias.asname or alias.name for alias in statement.names}
    return read


def _parsed(part: SourceFile) -> ast.Module:
    try:
        tree = ast.parse("\n" * (part.first_line - 1) + part.text)
        compile(tree, part.name, "exec")
    except SyntaxError as error:
        line = error.lineno or part.first_line
        raise InputError(
            f"{place(part.name, line)}: SyntaxError: {error.msg}\n    {part.line(line).strip()}"
        ) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"The Python part cannot be read: {error}") from None
    return tree


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also sends functions' source, for tracebacks and for Triton, whose kernels are rebuilt from it."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.sources: dict[str, list[str]] = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):
            self.sources[value.co_filename] = linecache.getlines(value.co_filename)
        elif type(value).__name__ == "JITFunction" and type(value).__module__.startswith("triton"):
            return sys.modules["triton"].jit, (value.fn,)
        return super().reducer_override(value)


class _WithSources:
    def __init__(self, sources: dict[str, list[str]], pickled: bytes) -> None:
        self._arguments = sources, pickled

    def __reduce__(self) -> tuple[Any, ...]:
        return _loaded, self._arguments


def _loaded(sources: dict[str, list[str]], pickled: bytes) -> Any:
    for name, lines in sources.items():
        linecache.cache[name] = (0, None, lines, name)
    return cloudpickle.loads(pickled)


def _pickled(value: Any) -> bytes:
    buffer = io.BytesIO()
    pickler = _Pickler(buffer)
    pickler.dump(value)
    return (
        cloudpickle.dumps(_WithSources(pickler.sources, buffer.getvalue()))
        if pickler.sources
        else buffer.getvalue()
    )


@contextlib.contextmanager
def _by_value(module: types.ModuleType | None) -> Iterator[None]:
    """Spare the worker the import of a script or a test, which it might not find and must not run."""
    installed = (*site.getsitepackages(), sysconfig.get_path("stdlib"))
    is_own = module and not (getattr(module, "__file__", None) or installed[0]).startswith(installed)
    if module is None or not is_own or module.__name__ in cloudpickle.list_registry_pickle_by_value():
        yield
        return
    cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        cloudpickle.unregister_pickle_by_value(module)


def _unpicklable(variables: Mapping[str, Any]) -> dict[str, str]:
    """Return why each variable that cannot be pickled cannot."""
    reasons = {}
    for name, value in variables.items():
        try:
            _pickled(value)
        except Exception as error:
            reasons[name] = str(error)
    return reasons
