"""Run the user's set-up: a cell's Python part, or a function."""

import ast
import builtins
import contextlib
import linecache
import traceback
import types
from functools import cached_property
from pathlib import Path
from typing import Any

from nbbench._backends.protocol import Backend
from nbbench._model.errors import CompileError, InputError, LaunchError, NbbenchError
from nbbench._model.job import BUILT_INS, Setup
from nbbench._model.program import CELL, PART_FILE, Program, place
from nbbench._system.installation import is_in_library
from nbbench._system.pickled import Patch
from nbbench._worker.arrays.buffers import Buffers
from nbbench._worker.launch.kernels import by_python_name
from nbbench._worker.plan import Plan
from nbbench._worker.setup.outline import Outline
from nbbench._worker.setup.remedies import remedy_for
from nbbench._worker.setup.state import State

_PACKAGE = Path(__file__).parents[2]


class SetupCode:
    """A job's set-up. Each state finds the notebook's values as they were copied."""

    def __init__(self, setup: Setup, program: Program) -> None:
        self._program = program
        self._setup = setup
        self._notebook_arrays: Buffers | None = None
        self._outline: Outline | None = None
        self._applied_patches = contextlib.ExitStack()

    def load(self, backend: Backend) -> None:
        """Unpickle, which may import libraries. Undo what the last state did to the notebook's arrays."""
        if self._notebook_arrays:
            self._notebook_arrays.restore_all()
        else:
            copied = [*self._variables.items(), ("", self._function), ("", self._patches)]
            arrays = Buffers(backend)
            arrays.seal(copied, with_host_arrays=True)
            self._notebook_arrays, self._outline = arrays, Outline(copied)
        for patch in self._patches:
            self._applied_patches.enter_context(patch.applied())

    def end_state(self) -> None:
        """If the state has changed more than arrays' contents, have the next one unpickle again."""
        self._applied_patches.close()
        if self._outline and self._outline.has_changed():
            self.forget_copies()

    def forget_copies(self) -> None:
        if self._outline:
            self._outline.remove_new_class_attributes()
            self._notebook_arrays = self._outline = None
            del self._variables, self._function, self._patches

    def close(self) -> None:
        if self._notebook_arrays:
            self._notebook_arrays.close()
        vars(self).clear()

    def run(self, plan: Plan) -> list[tuple[str, Any]]:
        """Set `plan` up, and return the variables whose arrays belong to the state."""
        state, notebook = State(plan), self._variables
        if self._setup.assignment:
            # Imported late, since it needs PyTorch.
            from nbbench._worker.posing.posing import pose

            pose(self._setup.assignment, state, plan)
        elif self._function:
            self._function(state)
        elif self._setup.python_part:
            built_ins = {name: getattr(state, name) for name in BUILT_INS}
            plan.scope.notebook = notebook
            given = built_ins | notebook | by_python_name(plan.kernels) | dict(plan.scope.axes)
            # What the part only reads lies among the built-ins, so that its globals are what it assigns.
            # Triton looks for modules and functions in the globals alone, and those never bind.
            for name, value in notebook.items():
                if given[name] is value and (isinstance(value, types.ModuleType) or _is_function(value)):
                    plan.scope.variables[name] = value
            plan.scope.variables.update(__builtins__=vars(builtins) | given, __name__="__main__")
            exec(self._code, plan.scope.variables)
        named = [(name, value) for name, value in plan.scope.variables.items() if name != "__builtins__"]
        unnamed = [
            *(each.given for each in plan.variants.values()),
            *(each.target for each in plan.expectations),
        ]
        return [*named, *notebook.items(), *(("", value) for value in unnamed)]

    def describe(self, error: BaseException) -> str:
        """Return an exception's message, with the line of the user's code that it came through."""
        if isinstance(error, CompileError):
            return str(error)
        if isinstance(error, NameError) and error.name and error.name in self._setup.unsent:
            reason = self._setup.unsent[error.name]
            text = f"The notebook variable {error.name} cannot be sent to the worker: {reason}"
        elif isinstance(error, NameError) and (remedy := self._program.remedy_for_missing(error.name or "")):
            text = remedy
        elif isinstance(error, NbbenchError | LaunchError | MemoryError):
            text = str(error) or "Out of memory."
        else:
            text = f"{type(error).__name__}: {error}"
            if remedy := remedy_for(error):
                text = f"{text.rstrip().removesuffix('.')}. {remedy}"
        own_file = getattr(
            getattr(self.__dict__.get("_function"), "__code__", None), "co_filename", PART_FILE
        )
        stack = traceback.extract_tb(error.__traceback__)
        frames = [frame for frame in stack if frame.filename == own_file]
        if not frames:
            posed = [frame for frame in stack if self._setup.assignment and frame.filename.startswith("<")]
            return (
                f"{place(posed[-1].filename.strip('<>'), posed[-1].lineno or 0)}: {text}" if posed else text
            )
        last = stack[-1]
        is_in_helper = (
            last.filename != own_file and last.filename.endswith(".py") and not is_in_library(last.filename)
        )
        if is_in_helper and not Path(last.filename).is_relative_to(_PACKAGE):
            text += f" (in {place(Path(last.filename).name, last.lineno or 0)})"
        name = CELL if own_file == PART_FILE else own_file.rpartition("/")[2]
        name = self._setup.python_part.name if self._setup.python_part else name
        return f"{place(name, frames[-1].lineno or 0)}: {text}\n    {frames[-1].line}".rstrip()

    @cached_property
    def _function(self) -> Any:
        try:
            return self._setup.function and self._setup.function.load()
        except Exception as error:
            raise InputError(f"The setup function does not load in the worker: {error}") from None

    @cached_property
    def _variables(self) -> dict[str, Any]:
        try:
            variables: dict[str, Any] = self._setup.variables.load() if self._setup.variables else {}
        except Exception as error:
            raise InputError(f"The notebook's variables do not load in the worker: {error}") from None
        return variables

    @cached_property
    def _patches(self) -> list[Patch]:
        try:
            patches: list[Patch] = self._setup.patches.load() if self._setup.patches else []
        except Exception as error:
            raise InputError(
                f"The notebook's changes to modules do not load in the worker: {error}"
            ) from None
        return patches

    @property
    def _code(self) -> types.CodeType:
        # Triton reads a kernel's source. Another job may have used the same file name since.
        linecache.cache[PART_FILE] = (0, None, self._text.splitlines(keepends=True), PART_FILE)
        return self._compiled

    @cached_property
    def _text(self) -> str:
        assert self._setup.python_part
        return self._setup.python_part.padded

    @cached_property
    def _compiled(self) -> types.CodeType:
        return compile(ast.parse(self._text), PART_FILE, "exec", dont_inherit=True)


def _is_function(value: Any) -> bool:
    return (
        callable(value) and not isinstance(value, type) and not type(value).__module__.startswith("nbbench")
    )
