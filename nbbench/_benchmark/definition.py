"""What a benchmark is, apart from its results: checked, and turned into jobs."""

import ast
import hashlib
import re
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from nbbench._benchmark.axis_use import check_axes_are_used, check_macros_are_free
from nbbench._benchmark.hooks import Hooks
from nbbench._benchmark.posed import Posed
from nbbench._benchmark.revision.copies import Copies
from nbbench._benchmark.revision.surroundings import Surroundings, surroundings_of
from nbbench._engine.pickling import sendable, setup_from_function, with_patches
from nbbench._engine.placement import DeviceChoice, Placement
from nbbench._model.axes import Values
from nbbench._model.columns import column_for
from nbbench._model.errors import InputError, suggestion
from nbbench._model.job import Job, Setup
from nbbench._model.options import Options
from nbbench._model.program import CELL, Program, SourceFile, place, timed_by_default
from nbbench._model.space import Space
from nbbench._model.tuning import Tuning
from nbbench._results.journal.record import FOLDER_NAME
from nbbench._source.includes import read_source
from nbbench._source.lexer import without_comments
from nbbench._source.prepare import prepare
from nbbench._system.installation import working_folder
from nbbench._system.library_settings import Settings
from nbbench._system.pickled import PickledCriterion

_prepare_once = lru_cache(maxsize=8)(prepare)


@dataclass(frozen=True)
class Revision:
    """The source, the set-up and all that they depend on, as they are at one run."""

    program: Program
    setup: Setup
    surroundings: Surroundings

    @property
    def id(self) -> str:
        """A hash. The letter keeps a spreadsheet from reading it as a number."""
        texts = (
            [file.text.strip() for file in self.program.files],
            self.setup.text.strip(),
            self.program.flags,
            *self.surroundings.identity,
        )
        return "r" + hashlib.sha256(ascii(texts).encode()).hexdigest()[:10]


@dataclass(frozen=True)
class Definition:
    space: Space = field(default_factory=Space)
    source: SourceFile | Path = field(default_factory=lambda: SourceFile(CELL, ""))
    setup: Setup | Posed | Callable[..., Any] = field(default_factory=Setup)
    copies: Copies = field(default_factory=lambda: Copies({}, ()))
    include_dirs: tuple[Path, ...] = ()
    flags: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()
    options: Options = field(default_factory=Options)
    tuning: Tuning | None = None
    devices: DeviceChoice = None
    cluster: Any = None
    # The part of those on which it runs, if other benchmarks run on the rest.
    lane: Placement | None = None
    # Relative paths keep their meaning if the notebook changes its folder.
    folder: Path = field(default_factory=working_folder)

    def __post_init__(self) -> None:
        if self.cluster is not None and not hasattr(self.cluster, "scatter"):
            raise InputError(f"--cluster needs a Dask client, but got {type(self.cluster).__name__}.")
        if self.cluster is not None and self.devices is not None:
            raise InputError("-d picks local GPUs, so it does not go with --cluster.")
        if self.tuning:
            self.tuning.searched(self.space)
            if "--sustain" in column_for(self.tuning.objective).needs and not self.options.sustain:
                raise InputError(f"--objective {self.tuning.objective} needs --sustain, such as --sustain 1.")
            if self.options.profile:
                raise InputError("--profile times nothing, so it does not go with --tune.")
            if self.options.skip_time:
                raise InputError("--skip-time would skip the quickest rows, so it does not go with --tune.")
        for folder in self.include_dirs:
            if not (self.folder / folder).is_dir():
                raise InputError(f"-I {folder}: there is no such folder.")

    @property
    def journal_folder(self) -> Path:
        return self.folder / FOLDER_NAME

    def solving(
        self, problem: Path, python: SourceFile | None = None, is_graded: bool = False
    ) -> "Definition":
        """Make its source, which may be a Python file, and `python` the solution of a published problem."""
        source = self.source
        solution: SourceFile | Path | None = python
        if isinstance(source, Path) and source.suffix == ".py":
            if python:
                raise InputError(
                    "There is both --source and Python in the cell. A problem takes one solution."
                )
            solution, source = self.folder / source, SourceFile(CELL, "")
        posed = Posed(self.folder / problem, solution, is_graded)
        cuda = read_source(self.folder / source, str(source)) if isinstance(source, Path) else source
        if not (posed.python or cuda.text.strip()):
            raise InputError("--problem needs a solution: in the cell, or as --source FILE.")
        # The problems all work on tensors, and CUDA for them comes with its launches.
        compiler = "nvcc" if "<<<" in without_comments(cuda.text) else self.options.compiler
        options = replace(self.options, arrays="torch", compiler=compiler)
        return replace(self, space=posed.space(self.space), source=source, setup=posed, options=options)

    def revision(self, space: Space, thread_settings: Settings) -> Revision:
        """Read the source and its headers afresh, and refuse what would give a misleading result."""
        main, folder = self.source, self.folder
        if isinstance(main, Path):
            path = folder / main
            main, folder = read_source(path, str(main)), path.parent
        if isinstance(self.setup, Posed):
            setup = self.setup.setup(space, main.text)
        else:
            setup = with_patches(
                self.setup if isinstance(self.setup, Setup) else setup_from_function(self.setup)
            )
        if self.options.arrays == "torch":
            # The same text now runs PyTorch's code, so it is another revision.
            setup = replace(setup, modules=setup.modules | {"torch"}, digest=f"{setup.digest} torch")
        # A string may name a type for a template argument.
        texts = list(setup.facts.strings)
        texts += [
            str(value) for axis in space.axes if isinstance(axis.values[0], str) for value in axis.values
        ]
        # Without headers, the text is all there is to read again.
        program = (prepare if "include" in main.text else _prepare_once)(
            main,
            folder,
            include_dirs=tuple(self.folder / each for each in self.include_dirs),
            flags=self.flags,
            macros=tuple(axis.name for axis in space.axes if axis.is_macro),
            wanted_words=frozenset(re.findall(r"\w+", " ".join(texts))),
            only_kernels=() if setup.text else self.kernels,
            has_host_code=self.options.compiler == "nvcc",
        )
        self._check_kernels(program, setup)
        check_macros_are_free(program)
        check_axes_are_used(space, program, setup)
        return Revision(program, setup, surroundings_of(program, setup, thread_settings))

    def job(self, revision: Revision, states: Sequence[Values], hooks: Sequence[Hooks]) -> Job:
        options = self.options
        if callable(options.stopping_criterion):
            pickled = sendable(options.stopping_criterion, "The stopping criterion")
            options = replace(options, stopping_criterion=PickledCriterion(pickled))
        starters = [each for each in hooks if type(each).worker_started is not Hooks.worker_started]
        worker_hooks = {_identity(each): sendable(each, "A hook") for each in starters}
        # The tree of a cell's Python part has no comments, and a function counts among the surroundings.
        part = revision.setup.python_part
        hooks_data = {identity: each.data for identity, each in worker_hooks.items()}
        python = part and ast.dump(ast.parse(part.text)), revision.surroundings.python_identity, hooks_data
        return Job(
            id=new_job_id(),
            program=revision.program,
            setup=revision.setup,
            states=states,
            macro_axes=tuple(axis.name for axis in self.space.axes if axis.is_macro),
            only_kernels=self.kernels,
            options=options,
            worker_hooks=worker_hooks,
            settings=revision.surroundings.settings,
            notebook_has_modules=revision.surroundings.notebook_has_modules,
            python_identity=hashlib.sha256(ascii(python).encode()).hexdigest(),
            delivers_in_turn=any(type(each).row_finished is not Hooks.row_finished for each in hooks),
        )

    def evident_variants(self, revision: Revision) -> list[str]:
        """Name the variants that every state has, or none if only running the set-up can tell."""
        facts, kernels = revision.setup.facts, revision.program.kernels
        if facts.variants is None:
            return []
        if set(facts.variants) - {facts.baseline}:
            # Whether -k keeps a declared variant depends on what that launches.
            return [] if self.kernels else list(facts.variants)
        if any(kernel.marker for kernel in kernels):
            return []
        names = self.kernels or [kernel.name for kernel in timed_by_default(kernels)]
        return list(dict.fromkeys([*names, *facts.variants]))

    def _check_kernels(self, program: Program, setup: Setup) -> None:
        names = {name for kernel in program.kernels for name in (kernel.name, kernel.qualified_name)}
        for name in self.kernels:
            if name not in names and name not in setup.facts.strings:
                known = ", ".join(sorted(names)) or "none"
                raise InputError(
                    program.remedy_for_missing(name)
                    or f"-k {name}: there is no such kernel (kernels: {known}).{suggestion(name, names)}"
                )
        main = program.files[0]
        before, found, _ = without_comments(main.text).partition("__global__")
        if found and not (names or setup.text):
            line = main.first_line + before.count("\n")
            raise InputError(
                f"{place(main.name, line)} has __global__, but no whole kernel: "
                "__global__ void name(...) { ... }"
            )
        if not (names or setup.text.strip()):
            raise InputError(
                "There is nothing to time. Write a __global__ kernel, or call variant(name, fn) below a line "
                f"--- python. {program.remedy_for_no_kernel}".strip()
            )


def new_job_id() -> str:
    return uuid.uuid4().hex


def _identity(hooks: Hooks) -> str:
    """Tell hook objects apart for good, which `id` does not once one is freed."""
    return str(vars(hooks).setdefault("_nbbench_identity", uuid.uuid4().hex))
