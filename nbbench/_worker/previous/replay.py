"""From a recipe of the previous revision to a variant that runs on today's arrays."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from nbbench._backends.protocol import Action, Region, Timed
from nbbench._model.geometry import Geometry
from nbbench._model.recipe import Launch, Recipe, Value
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.building.builds import LoadedKernel
from nbbench._worker.launch.arguments import PackedArguments
from nbbench._worker.launch.binding import BoundLaunch
from nbbench._worker.launch.geometry import checked_geometry
from nbbench._worker.plan import Plan, Variant
from nbbench._worker.previous.recipes import array_of

_OTHER_LAUNCHES = "the function's launches have changed"


class Unpairable(Exception):
    """The previous code cannot be timed fairly beside the new. The message says why."""


class Replay:
    """The previous code of one variant. Making one raises `Unpairable` if that cannot run.

    It owns the arguments of its `variant`, so keep it while that runs. Replays with one `owner` share
    their device variables.
    """

    def __init__(self, plan: Plan, new: Variant, old: Recipe, today: Recipe, owner: str = "") -> None:
        if obstacle := _obstacle(old, today):
            raise Unpairable(obstacle)
        self._plan = plan
        self._owner = owner
        self._buffers = _matching_buffers(plan, new, old, today)
        self._kernels = {launch.expression: self._loaded(launch) for launch in old.launches}
        self._launchers: dict[PackedArguments, Action] = {}
        # Whether a call of the function went without some of the previous kernels.
        self.has_strayed = False
        self._fill_variables(old)
        run = self._bound(old.launches[0]) if old.is_kernel else self._with_previous_kernels(new)
        timed = Timed(run, is_kernel=old.is_kernel, on_host_clock=old.on_host_clock)
        timed.is_launcher = any(each.compiled.is_launcher for each in self._kernels.values())
        timed.may_pin = new.timed.may_pin or any(each.binary.may_pin for each in self._kernels.values())
        timed.operations, timed.why_unrecorded = new.timed.operations, new.timed.why_unrecorded
        self.variant = Variant(f"the previous revision of {new.name}", timed, new.reset)

    def _loaded(self, launch: Launch) -> LoadedKernel:
        kernel = self._plan.builds.earlier_kernel(launch.binary, launch.expression, self._owner)
        if kernel is None:
            raise Unpairable("the previous code is no longer on disk")
        return kernel

    def _bytes(self, value: Value) -> bytes:
        data = bytearray.fromhex(value.data)
        for position, array, offset in value.addresses:
            struct.pack_into("P", data, position, self._buffers[array].region.address + offset)
        return bytes(data)

    def _fill_variables(self, old: Recipe) -> None:
        contents = {each.name: np.frombuffer(self._bytes(each), np.uint8) for each in old.variables}
        sources = {
            name: Region(data.ctypes.data, data.size, data.dtype, data) for name, data in contents.items()
        }
        for name, array in old.large_variables:
            sources[name] = self._buffers[array].snapshot or self._buffers[array].region
        # A state with variables keeps to one module.
        kernel, buffers = next(iter(self._kernels.values())), self._plan.buffers
        for name, source in sources.items():
            address = kernel.module.variable(kernel.binary.variables[name])
            buffers.fill_variable(address, source.nbytes, source)
            self._plan.backend.synchronize()
            buffers.add_variable(source._replace(address=address, owner=None), name)

    def _bound(self, launch: Launch) -> Action:
        arguments = PackedArguments(list(map(self._bytes, launch.arguments)))
        return self._launcher(launch.expression, checked_geometry(*launch.geometry), arguments)

    def _launcher(self, expression: str, geometry: Geometry, arguments: PackedArguments) -> Action:
        """Keeping it also keeps the arguments alive."""
        if arguments not in self._launchers:
            kernel = self._kernels[expression]
            self._launchers[arguments] = kernel.module.launcher(kernel.compiled, geometry, arguments.address)
        return self._launchers[arguments]

    def _with_previous_kernels(self, new: Variant) -> Action:
        """Return today's function, with each of its launches going to the previous kernel."""
        launched: set[str] = set()

        def launch(bound: BoundLaunch) -> None:
            launched.add(expression := bound.kernel.expression)
            if expression in self._kernels:
                self._launcher(expression, bound.geometry, bound.arguments)()
            else:
                bound.run()

        def run() -> Any:
            launched.clear()
            self._plan.launch_watcher = launch
            try:
                returned = new.timed.run()
            finally:
                self._plan.launch_watcher = None
            # It may replay a graph that it has captured, and that holds the new kernels.
            self.has_strayed |= launched != self._kernels.keys()
            return returned

        for expression, bound in new.launches.items():
            if bound.kernel.compiled.parameter_codes != self._kernels[expression].compiled.parameter_codes:
                raise Unpairable(_OTHER_LAUNCHES)
        return run


def _obstacle(old: Recipe, today: Recipe) -> str:
    if (old.depends_on_python or today.depends_on_python) and old.python != today.python:
        return today.obstacle or old.obstacle or "its Python or the set-up has changed"
    if today.obstacle or old.obstacle:
        return today.obstacle or old.obstacle
    if old.on_host_clock != today.on_host_clock:
        return "it is timed by another clock"
    if old.is_kernel and today.is_kernel:
        return ""
    if not old.launches or _calls(old.launches) != _calls(today.launches):
        return _OTHER_LAUNCHES
    return ""


def _calls(launches: Sequence[Launch]) -> list[object]:
    return [(each.expression, each.call, [value.name for value in each.arguments]) for each in launches]


def _matching_buffers(plan: Plan, new: Variant, old: Recipe, today: Recipe) -> list[Buffer]:
    """Find today's buffer for each of the recipe's arrays. Among equal ones, those of `new` come first."""
    own = [plan.buffers.at(each.address) for launch in new.launches.values() for each in launch.pointers]
    reachable = [each for each in [*own, *plan.buffers] if each and each.memory is plan.buffers.memory]
    free = {buffer: array_of(buffer) for buffer in reachable}
    likenesses = [("name", "layout", "contents"), ("layout", "contents")]
    if old.python == today.python:
        likenesses.append(("name", "layout"))
    found: dict[int, Buffer] = {}
    for fields in likenesses:
        for number, wanted in enumerate(old.arrays):
            for buffer, array in free.items():
                if number not in found and all(getattr(array, f) == getattr(wanted, f) for f in fields):
                    found[number] = buffer
                    del free[buffer]
                    break
    for number, wanted in enumerate(old.arrays):
        if number not in found:
            raise Unpairable(f"{wanted.name or 'an array'} is another array now")
    return [found[number] for number in range(len(old.arrays))]
