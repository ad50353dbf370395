"""What the measuring code needs from a backend."""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from nbbench._backends.compiling.binary import Binary, CompiledKernel, Unit
from nbbench._model.ctype import DType, is_floating
from nbbench._model.device import Device
from nbbench._model.geometry import Geometry
from nbbench._model.program import Program
from nbbench._model.record import Operation

Action = Callable[[], Any]
LATE_WARPS = "nbbench_late_warps"

GUARD_BYTES = 4096
# As every byte of an element, this is NaN in any float type.
ALL_ONES = 0xFF
# NaN as a float and -2 as an integer. Outputs start as all ones, so a copy of this still counts as a write.
SHARED_POISON = 0xFFFFFFFE
# An array is hashed in this many parts, which shows roughly how much of it a launch has written.
PARTS = 64
# So many neighbours have an average error that chance hardly moves.
STRETCH = 128


class Tiling(NamedTuple):
    """A tensor map in the driver's terms: the fastest axis comes first, and has no stride."""

    element_type: int
    address: int
    extents: tuple[int, ...]
    strides: tuple[int, ...]
    box: tuple[int, ...]
    swizzle: int
    l2_promotion: int
    nan_fill: bool


class Compiler(Protocol):
    """Turns device code into a binary. It can be pickled, and it needs no device."""

    @property
    def description(self) -> str:
        """Its name and version."""

    @property
    def note(self) -> str:
        """What users should be told about it, or nothing."""

    def compile(self, program: Program, unit: Unit) -> Binary:
        """Build `unit` or take it from the cache. Raise `CompileError` with a short message."""


class Module(Protocol):
    """A loaded binary, with fresh copies of its variables."""

    def launcher(self, kernel: CompiledKernel, geometry: Geometry, arguments: int) -> Action:
        """Return a function that launches. `arguments` is the address of an array of pointers to values.

        Either call may raise `LaunchError`.
        """

    def occupancy(self, kernel: CompiledKernel, geometry: Geometry) -> float:
        """Return the share of a multiprocessor's threads that this launch can fill, or NaN."""

    def variable(self, symbol: str) -> int:
        """Return a variable's address."""

    def variables(self, names: Collection[str]) -> dict[str, "Region"]:
        """Return the bytes of the variables with these names, by symbol, as far as they can be found."""

    def close(self) -> None:
        """Unload it."""


class Region(NamedTuple):
    """Contiguous elements in memory. `owner` keeps them alive."""

    address: int
    length: int
    dtype: DType
    owner: Any

    @property
    def nbytes(self) -> int:
        """The size in bytes."""
        return self.length * self.dtype.itemsize

    def part(self, start: int, length: int) -> "Region":
        """Return so many elements from `start` on, or as many as there are."""
        address = self.address + start * self.dtype.itemsize
        return self._replace(address=address, length=min(length, self.length - start))


class Seeded(NamedTuple):
    """Random contents: integers in [low, high), or without `high` floats, normal or else in [0, 1)."""

    seed: int
    low: int = 0
    high: int | None = None
    is_normal: bool = False


class Fingerprint(NamedTuple):
    """A hash of each of a region's `PARTS`, and whether the guard zones before and after it are intact."""

    checksums: tuple[int, ...]
    before_intact: bool
    after_intact: bool


class Summary(NamedTuple):
    """Figures of a region's finite elements, and the number of its NaNs and positive infinities."""

    finite: int
    total: float
    squares: float
    lowest: float
    highest: float
    overflowed: int

    @property
    def largest(self) -> float:
        """The largest finite magnitude."""
        return max(-self.lowest, self.highest) if self.finite else 0.0


class Rules(NamedTuple):
    """How to compare. An element agrees if it is within ``atol + rtol * abs(expected)``."""

    rtol: float
    atol: float
    # Differences are divided by this before they are squared, so that they do not overflow.
    scale: float
    mean: float
    # An expected value counts as small if its magnitude is from this up to `atol`.
    least_small: float
    # Finite expected values of this magnitude or more are left out.
    ceiling: float = math.inf


EXACT = Rules(rtol=0.0, atol=0.0, scale=1.0, mean=0.0, least_small=1.0)


class Comparison(NamedTuple):
    """What one pass over two regions finds. The sums are of squares, over the finite expected values."""

    mismatches: int
    first_mismatch: int
    expected_sum: float
    error_sum: float
    # The errors of two wrong answers: the mean everywhere, and everything shifted by one element.
    mean_error_sum: float
    shift_error_sum: float
    small: int
    # Small values whose result is off by half or more, as zero would be.
    small_lost: int
    largest_small: float


class Stretch(NamedTuple):
    error: float
    start: int


def is_exact(actual: Region, expected: Region, rules: Rules) -> bool:
    """Tell whether to compare as integers, of which a double does not hold all."""
    return not (is_floating(actual.dtype) or is_floating(expected.dtype) or rules.rtol or rules.atol)


class Memory(Protocol):
    """The host's memory or a GPU's."""

    # Whether making seeded contents again is as cheap as copying them.
    regenerates: bool
    # Any library's new array starts at a multiple of this many bytes.
    alignment: int

    def allocate(self, length: int, dtype: DType, guard_word: int | None = None) -> Region:
        """Allocate on a 256-byte boundary, between zones filled with `guard_word` if it is given."""

    def array(self, region: Region, shape: tuple[int, ...]) -> Any:
        """Return a NumPy or CuPy view of a region from `allocate`."""

    def fill(self, region: Region, contents: int | Seeded) -> None:
        """Set every byte to one value, or every element to a random one."""

    def copy(self, target: int, source: int, nbytes: int) -> None:
        """Copy between two addresses, of which one may be the host's."""

    def fingerprints(
        self, regions: Sequence[tuple[Region, int | None]], hashing: bool = True
    ) -> list[Fingerprint]:
        """Check each region's guard zones against its guard word if it has one, and hash it if asked."""

    def read(self, region: Region) -> Any:
        """Return a copy of the elements, as a NumPy array."""

    def summarise(self, region: Region) -> Summary:
        """Describe a region of real numbers."""

    def compare(self, actual: Region, expected: Region, rules: Rules) -> Comparison:
        """Compare real elements with as many, or with one. NaN matches NaN."""

    def worst_stretch(self, actual: Region, expected: Region, scale: float, floor: float) -> Stretch:
        """Find the `STRETCH` values whose root-mean-square error is the largest share of their size.

        That size is the expected values' root mean square, but at least `floor`. `scale` is as in `Rules`.
        """

    def sketch(self, region: Region) -> Any:
        """Return a 3 × `PARTS` array that stands for real elements. Element i counts in column i % `PARTS`.

        The rows are the finite elements' sum under fixed random signs, their sum of squares, and the
        number of other elements.
        """


@dataclass
class Poisoning:
    """Whether a library may have handed out poisoned memory. Only CuPy tells for certain."""

    may_have_allocated: bool
    # The size asked for at each address, oldest first, where a guard zone of poison follows the array.
    guarded: dict[int, int] = field(default_factory=dict)


@dataclass
class Usage:
    """The most memory that was held at once, of all that was allocated within a context."""

    peak_bytes: float = math.nan


@dataclass(eq=False)
class Timed:
    """Something to time, and what the timer has learnt about it."""

    run: Action
    prepare: Action | None = None
    # Whether it is one bound launch, and then whether that is of a host function.
    is_kernel: bool = False
    is_launcher: bool = False
    on_host_clock: bool = False
    # Whether it, or its preparation, may load lines that a flush leaves in L2.
    may_pin: bool = True
    # Whether it may be run in a stream capture, in which some calls fail.
    may_capture: bool = True
    # A timer moves on to the next of these where one cannot serve.
    timed_by: Literal["gate", "record", "host"] = "gate"
    # How many operations its record has, if it has one, and else why not.
    operations: int | None = None
    why_unrecorded: str = ""
    host_times: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.on_host_clock:
            self.timed_by = "host"

    @property
    def runs_host_code(self) -> bool:
        """Whether it may use other streams, or wait."""
        return self.is_launcher or not self.is_kernel

    @property
    def is_gated(self) -> bool:
        return self.timed_by == "gate"


class Round(NamedTuple):
    """The raw time of each slot in seconds, and the SM clock meanwhile."""

    times: list[float]
    clock_hz: float = math.nan
    # How much longer than `Timer.sample_overhead` the host waited for an empty sample, on average.
    delay: float = 0.0


class Watch(NamedTuple):
    """What a kernel saw while it ran for `seconds`: the SM clock, and the gaps in which it did not run."""

    seconds: float
    clock_hz: float = math.nan
    gaps: int = 0
    lost: float = 0.0


class Recorder(Protocol):
    def record(
        self, run: Action, expected: int | None = None, *, inspects: bool = False, keeps_images: bool = False
    ) -> list[Operation]:
        """Return what `run` puts on the device, by starting time, or raise `NoRecord`.

        Knowing how many operations are `expected` spares a wait for late ones. If it `inspects` the call,
        kernels get their `code` where that can be had.
        """


class Timer(Protocol):
    # A kernel that does nothing, which reveals the events' cost. `None` where there are no events.
    empty: Timed | None
    # What that kernel really takes, and what a sample costs beside its launch, in seconds.
    floor: float
    sample_overhead: float
    # The step in which events count time.
    tick: float
    # No time is worth knowing more closely than this share of it.
    finest_precision: float
    # The SM clock at which the last warm-up levelled off, or 0.
    steady_clock_hz: float

    def recent_clock_hz(self) -> float:
        """Return the SM clock during the last samples, or NaN if the device has had time to slow down."""

    def update_floor(self, clock_hz: float) -> None:
        """Measure `floor` anew, unless it was measured at about this clock."""

    def watch(self, seconds: float) -> Watch:
        """Keep the device busy for a while, and report what that showed."""

    def probe(self, timed: Timed) -> None:
        """Find out whether the gate can hold a function, and if not, how else to time it."""

    def flush(self, mode: str) -> None:
        """Clear L2, as before a cold sample."""

    def cold(self, slots: Sequence[Timed], flush: str) -> Round:
        """Prepare, flush L2 and time, for each slot in turn."""

    def hot(self, timed: Timed, count: int) -> float:
        """Return the time per launch of `count` launches back to back, or NaN."""

    def back_to_back(self, timed: Timed, count: int) -> Action:
        """Return a function that queues `count` launches, with as little as can be between them."""


class Consumption(NamedTuple):
    """What a card drew while it was watched, and a sentence on its clock. NaN and "" stand for unknown."""

    watts: float = math.nan
    clock: str = ""


class Meter(Protocol):
    """Watches a card within its context. It changes no setting."""

    # Why it cannot tell the power, if it cannot.
    obstacle: str

    def __enter__(self) -> None: ...

    def __exit__(self, *exception: object) -> None: ...

    @property
    def needs_more_time(self) -> bool:
        """Whether its counter has yet to move often enough."""

    def consumption(self) -> Consumption:
        """Return what it has seen."""


class Backend(Protocol):
    """One device, opened by this process."""

    device: Device
    xp: Any
    memory: Memory
    timer: Timer
    # `None` where only the cell's own launches can be seen.
    recorder: Recorder | None

    def compiler(self, program: Program, arch: str | None) -> Compiler:
        """Return the compiler for `program`. `arch` is what to report on where the device has none."""

    def load(self, binary: Binary) -> Module:
        """Load a binary from this backend's compiler."""

    def tensor_map(self, tiling: Tiling) -> bytes:
        """Encode a ``CUtensorMap``, or raise `InputError`."""

    def synchronize(self) -> None:
        """Wait for all work. Raise `DeviceFault` if the device cannot go on."""

    def seed(self, seed: int) -> None:
        """Seed the libraries that the set-up may use."""

    def use_timed_stream(self) -> None:
        """Make the timed stream the libraries' current one, whichever the user's code has chosen."""

    def reversed_threads(self) -> AbstractContextManager[None] | None:
        """Return a context in which threads run in the opposite order, if the backend has an order."""

    def with_late_warps(self, binary: Binary) -> Module | None:
        """Load a twin, whose variable `LATE_WARPS` has a bit for each warp of a block that is to lag.

        Return `None` where there are no warps to delay, and raise `CompileError` if it does not load.
        """

    def poisoning_new_arrays(self, byte: int = ALL_ONES) -> AbstractContextManager[Poisoning]:
        """Return a context in which libraries hand out memory full of `byte`, not what a freed array held."""

    def following_allocations(self) -> AbstractContextManager[Usage]:
        """Return a context whose value is filled in at its end."""

    def poisoned_shared_memory(self, word: int) -> AbstractContextManager[None]:
        """Return a context whose first launch finds `word` all over its shared memory."""

    def meter(self) -> Meter | None:
        """Return a new one, unless the device is the CPU."""

    def exclusive(self) -> AbstractContextManager[None]:
        """Return a context in which no other nbbench worker uses this device."""

    def profiled(self, name: str) -> AbstractContextManager[None]:
        """Return a context that a profiler sees as a range."""

    def release_memory(self, only_if_scarce: bool = False) -> None:
        """Return pooled memory to the system."""
