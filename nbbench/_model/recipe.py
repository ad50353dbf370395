"""How a variant was launched. With that, a later revision can tell if it has changed, and time it again."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from nbbench._model.geometry import Geometry
from nbbench._model.judgement import Judgement
from nbbench._model.problem import Problem
from nbbench._model.record import Launched
from nbbench._model.sizes import Workload
from nbbench._model.statistics import Estimate


class Array(NamedTuple):
    """One of a state's arrays: its type, length and alignment as `layout`, and a hash of its contents."""

    name: str
    layout: str
    contents: int


class Address(NamedTuple):
    """At `position` in a value's bytes stands a pointer, `offset` bytes into the recipe's array `array`."""

    position: int
    array: int
    offset: int


class Value(NamedTuple):
    """An argument or a device variable. `data` has its bytes in hexadecimal, with zeros for the addresses."""

    name: str
    data: str
    addresses: tuple[Address, ...] = ()
    # A number as people write it.
    shown: str = ""


class Launch(NamedTuple):
    """A kernel, where the cache has its binary, a hash of its code, and all that it was launched with."""

    expression: str
    binary: str
    code: str
    geometry: Geometry
    arguments: tuple[Value, ...]

    @property
    def template_arguments(self) -> str:
        """What stands between its angle brackets."""
        return self.expression.partition("<")[2].removesuffix(">").strip()

    @property
    def call(self) -> tuple[Any, ...]:
        return self.geometry, *((each.data, each.addresses) for each in self.arguments)


class Recipe(NamedTuple):
    """One variant in one state. Of a function, `launches` has the first launch of each kernel."""

    launches: tuple[Launch, ...]
    variables: tuple[Value, ...]
    # The variables that are too large to keep, each with the number of the array that stands for it.
    large_variables: tuple[tuple[str, int], ...]
    arrays: tuple[Array, ...]
    # Hashes of all the state's arrays, and of the user's Python with all that it depends on.
    all_arrays: int
    python: str
    is_kernel: bool
    has_own_reset: bool
    on_host_clock: bool
    # Why it cannot run outside its own revision, if so.
    obstacle: str
    flush: str
    workload: Workload
    problem: Problem | None = None
    # Of a function, all that one call put on the device, if that is known.
    launched: Launched | None = None

    @property
    def depends_on_python(self) -> bool:
        """Whether its launches leave out some of what it does."""
        return not self.is_kernel or self.has_own_reset or bool(self.obstacle)


class Pairing(NamedTuple):
    """The previous code's time from the rounds of the new one, or else the `reason` that there is none."""

    reason: str = ""
    estimate: Estimate | None = None
    # How the new output compares with the previous one.
    output: Judgement = Judgement()


def is_unchanged(old: Recipe, new: Recipe) -> bool:
    """Tell whether two recipes have the same code, launches and set-up, whatever their names."""

    def work(recipe: Recipe) -> tuple[Any, ...]:
        launches = [(each.code, each.call) for each in recipe.launches]
        return launches, recipe.variables, recipe.large_variables, recipe.on_host_clock

    if work(old) != work(new):
        return False
    # The same Python may leave other contents, as an unseeded generator or a library's empty() does.
    if old.python == new.python and [each[:2] for each in old.arrays] == [each[:2] for each in new.arrays]:
        return True
    if old.depends_on_python or new.depends_on_python:
        return False
    return old.all_arrays == new.all_arrays and [a[1:] for a in old.arrays] == [a[1:] for a in new.arrays]


def previous_names(
    old: Collection[str], launches_kernels: Mapping[str, bool], chosen: Collection[str]
) -> dict[str, str]:
    """Map each of a state's variants to its `old` name, if it has one.

    A lone kernel may be renamed, unless it is alone only because ``-k`` has `chosen` it.
    """
    names = {name: name for name in launches_kernels if name in old}
    gone = [name for name in old if name not in names]
    added = [name for name in launches_kernels if name not in names]
    if len(gone) == len(added) == 1 and not chosen and not any(launches_kernels[name] for name in names):
        names[added[0]] = gone[0]
    return names
