"""What a worker is asked, and what it answers. All of it is plain, self-contained values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, Self

from nbbench._model.agreement import StateDigest
from nbbench._model.assignment import Assignment
from nbbench._model.axes import Values
from nbbench._model.errors import NbbenchError
from nbbench._model.judgement import Judgement
from nbbench._model.notes import Note, text_of
from nbbench._model.options import Options
from nbbench._model.program import Macros, Program, SourceFile, cpp_literal
from nbbench._model.purpose import Batch, Explain, Measure, Purpose, Tool
from nbbench._model.recipe import Pairing, Recipe
from nbbench._model.record import Operation
from nbbench._model.sizes import Workload
from nbbench._model.trace import ArraySpan, Resources, Trace

# The members of `State` that a cell's Python part has as names. They hide the notebook's variables.
BUILT_INS = frozenset(
    {"rand", "randn", "randint", "zeros", "empty", "asarray", "tensor_map", "xp", "np", "cdiv", "device"}
    | {"kernels", "variant", "baseline", "expect", "throughput", "constant", "summary", "options", "skip"}
)


class Pickled(Protocol):
    """A value of the user's, on its way to a worker. `data` is its pickle, without large arrays."""

    data: bytes

    def load(self) -> Any:
        """Return a new copy."""


@dataclass(frozen=True)
class PythonFacts:
    """What the user's Python shows without being run."""

    # The names that a cell's Python part may read before it assigns them, and those that it assigns.
    names_read: frozenset[str] = frozenset()
    names_assigned: frozenset[str] = frozenset()
    strings: frozenset[str] = frozenset()
    imports: frozenset[str] = frozenset()
    # The device variables that it fills with ``constant``.
    constants: frozenset[str] = frozenset()
    # The names that it gives to ``variant`` and ``baseline``, or `None` if only running it can tell.
    variants: tuple[str, ...] | None = ()
    baseline: str | None = None
    writes_files: bool = False
    uses_torch_compile: bool = False


@dataclass(frozen=True)
class Setup:
    """The user's Python: a cell's part with the notebook variables it reads, or a pickled function."""

    text: str = ""
    python_part: SourceFile | None = None
    function: Pickled | None = None
    facts: PythonFacts = PythonFacts()
    # Every string that travels with a function, its helpers' too. Any of them may name an axis.
    carried_strings: frozenset[str] = frozenset()
    # One pickle of a dictionary, so that two names for one array stay that.
    variables: Pickled | None = None
    copied_names: tuple[str, ...] = ()
    # Why a variable could not be pickled. That matters only if the Python part does read it.
    unsent: Mapping[str, str] = field(default_factory=dict)
    # A pickled list of what the notebook has changed in modules.
    patches: Pickled | None = None
    # A hash of the function, the variables and the patches, if there are any.
    digest: str = ""
    # The modules that it and its helpers import or refer to, and the strings in their code.
    modules: frozenset[str] = frozenset()
    all_strings: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()
    # A published problem, which takes the place of all the user's Python but its solution.
    assignment: Assignment | None = None

    @property
    def input_strings(self) -> frozenset[str]:
        """The strings that may name a file which it reads. One that it writes is no input."""
        return frozenset() if self.facts.writes_files else self.all_strings


@dataclass(frozen=True)
class Job:
    """Everything needed to measure the states of one sweep."""

    id: str
    program: Program
    setup: Setup
    states: Sequence[Values]
    macro_axes: tuple[str, ...]
    only_kernels: tuple[str, ...]
    options: Options
    worker_hooks: Mapping[str, Pickled]
    settings: Mapping[str, Any]
    # If the notebook has imported the set-up's modules too, its settings are newer than any that they make.
    notebook_has_modules: bool
    # A hash of the user's Python and all that it depends on, without the CUDA source.
    python_identity: str
    # Whether each state must be delivered before the next starts, as for a hook that may use the device.
    delivers_in_turn: bool = False
    purpose: Purpose = field(default_factory=Measure)

    @property
    def batch(self) -> Batch | None:
        """Set if it is a part of a search."""
        return self.purpose.batch if isinstance(self.purpose, Measure) else None

    @property
    def likely_states(self) -> Sequence[Values]:
        """States beyond its own that are worth compiling."""
        return self.batch.likely_states if self.batch else ()

    @property
    def tool(self) -> Tool | None:
        """What watches its worker, if anything."""
        return self.purpose.tool if isinstance(self.purpose, Explain) else None

    def macros(self, state: Values) -> Macros:
        return tuple((name, cpp_literal(state[name])) for name in self.macro_axes)


@dataclass(frozen=True)
class Task:
    """One state of a job, less what has failed before."""

    job_id: str
    index: int
    excluded: frozenset[str] = frozenset()
    # Each of these variants goes without one measurement, and gets the note instead.
    omitted: frozenset[tuple[str, Note]] = frozenset()
    # If set, neither the previous revision nor a rival is run, since a state failed so when one was.
    previous_fault: str = ""


@dataclass
class VariantResult:
    """The outcome of one variant in one state. `figures` are by column."""

    status: str = "ok"
    notes: list[Note] = field(default_factory=list)
    judgement: Judgement = field(default_factory=Judgement)
    # Set if it has no expectation, for comparing it with other states.
    digest: StateDigest | None = None
    figures: dict[str, Any] = field(default_factory=dict)
    samples: Any = ()
    # The C++ name of each kernel that it launched.
    kernels: list[str] = field(default_factory=list)
    resources: list[Resources] = field(default_factory=list)
    # The kind of arithmetic whose peak its rate is held against, if there is one.
    arithmetic: str = ""
    # In an explanation or a `Check`, the traces of its launches, each with its kernel's name.
    traces: list[tuple[str, Trace]] = field(default_factory=list)
    # One call, as a timeline shows it, or else why that is not known.
    timeline: list[Operation] | None = None
    why_unrecorded: str = ""
    recipe: Recipe | None = None
    # Set if it has changed since the previous revision.
    pairing: Pairing | None = None
    # The job of the search's final in which it was timed, if any.
    final: str = ""
    # Set if it did not compile or bind.
    refusal: NbbenchError | None = None
    # Whether its error or its time-out came from a kernel that ran wild, and not from a check of its own.
    has_crashed: bool = False
    # In a `Check`, why its judgement says nothing about it.
    excuse: str = ""

    @classmethod
    def failed(cls, text: str, status: str = "error") -> Self:
        """Return the outcome of a variant that has no time, with `text` as the cause."""
        return cls(status, [Note("cause", text)])

    @property
    def message(self) -> str:
        return text_of(self.notes)

    def note(self, kind: str, text: str) -> None:
        self.notes.append(Note(kind, text))

    def record(self, judgement: Judgement) -> None:
        self.judgement = self.judgement.with_worst_of(judgement)
        if self.judgement.check == "failed" and self.status == "ok":
            self.status = "wrong"


class Data(NamedTuple):
    """What a state's inputs are like."""

    has_random_inputs: bool
    # Whether any are floats in [0, 1), on which code may rightly rely.
    has_unit_floats: bool


@dataclass
class StateResult:
    variants: dict[str, VariantResult] = field(default_factory=dict)
    baseline: str = ""
    # That one is the first variant if the set-up has declared none.
    declared_baseline: str | None = None
    # Set instead of `variants` if the set-up did not finish.
    failure: VariantResult | None = None
    # The defaults that were used, each with the name that it stands in for as its kind.
    defaults: list[Note] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    used_names: set[str] = field(default_factory=set)
    workload: Workload | None = None
    # The libraries' settings that were not their defaults.
    settings: Mapping[str, Any] = field(default_factory=dict)
    compiler: str = ""
    compiler_note: str = ""
    # A hash of each file that the Python part may have read, by path.
    files_read: dict[str, str] = field(default_factory=dict)
    # What each variant printed, and under "" what the set-up did.
    output: dict[str, str] = field(default_factory=dict)
    # Whether a search has left its declared baseline out.
    lacks_baseline: bool = False
    # In a search, hashes of that baseline's launch and inputs, timed or not, where they are known.
    baseline_launch: str = ""
    baseline_inputs: str = ""
    # If it is a function, also a hash of its record's shapes, and the device's time in that record.
    baseline_call: tuple[str, float] | None = None
    # The new times of a final's rivals, by their places in it. One that could not run here is missing.
    rivals: dict[int, VariantResult] = field(default_factory=dict)
    # Under the sanitizer, where the arrays lay.
    arrays: list[ArraySpan] = field(default_factory=list)
    # In a `Check`, what other values could show.
    data: Data | None = None
    # Whether the source has an error that no axis can affect.
    is_hopeless: bool = False
    # Whether a worker has died over it.
    has_cost_a_worker: bool = False
    # As in `Task`.
    omitted: frozenset[tuple[str, Note]] = frozenset()
    previous_fault: str = ""


class Stopped(BaseException):
    """The sweep was told to stop. Users' ``except Exception`` must not catch this."""


class StartOver(BaseException):
    """The state's set-up must run again, since something that it relied on has changed under it."""


class Outdated(BaseException):
    """The worker holds something of an earlier job that it cannot drop, so a new one must take over."""


class VariantFault(Exception):
    """A variant failed while it ran, and may have damaged arrays, so the state must start over."""


class Supervisor(Protocol):
    """The notebook's process, as a measurement sees it."""

    def declared(self, variants: Sequence[str], baseline: str) -> None:
        """Name the state's variants."""

    def running(
        self, variant: str | None, limit: float | None, instead: Note | None = None, progress: str = ""
    ) -> None:
        """Say who is to blame for a fault from now on, and after how many seconds it is a hang.

        With a note to give `instead`, a fault costs the variant only the present measurement.
        `progress` is shown to the user. Raises `Stopped` if the sweep has been told to stop.
        """
