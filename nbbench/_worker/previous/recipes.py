"""Write down how a variant was launched, for the next revision."""

import hashlib
import struct
import sys

import numpy as np

from nbbench._model.recipe import Address, Array, Launch, Recipe, Value
from nbbench._source.parameter_types import ParameterType
from nbbench._worker.arrays.buffer import Buffer
from nbbench._worker.checks.problems import problem_of
from nbbench._worker.launch.binding import BoundLaunch
from nbbench._worker.launch.recording import LIKELY_ADDRESSES
from nbbench._worker.plan import Plan, Variant

_MOST_VARIABLE_BYTES = 4096
_POINTER = struct.Struct("P")


def array_of(buffer: Buffer) -> Array:
    """Describe a buffer so that another process can recognise it."""
    layout = f"{buffer.region.dtype.str} {buffer.region.length}"
    # A slice may be far slower than a whole array with the same contents.
    if buffer.origin != "variable" and (misalignment := buffer.region.address % buffer.memory.alignment):
        layout += f" +{misalignment}"
    # Python salts the hash of text in each process, but not that of numbers.
    return Array(buffer.name, layout, hash(buffer.checksums))


def recipe_of(plan: Plan, variant: Variant) -> Recipe:
    writer = _Writer(plan, variant)
    launches = tuple(map(writer.launch, variant.launches.values()))
    variables = [buffer for buffer in plan.buffers if buffer.origin == "variable"] if launches else []
    small = [each for each in variables if each.region.nbytes <= _MOST_VARIABLE_BYTES]
    values = tuple(map(writer.variable, small))
    large = tuple((each.name, writer.number_of(each)) for each in variables if each not in small)
    return Recipe(
        launches=launches,
        variables=values,
        large_variables=large,
        arrays=tuple(map(array_of, writer.buffers)),
        all_arrays=hash(tuple(sorted(hash(buffer.checksums) for buffer in plan.buffers))),
        python=_python_identity(plan, variant),
        is_kernel=variant.timed.is_kernel,
        has_own_reset=variant.reset is not None,
        on_host_clock=variant.timed.on_host_clock,
        obstacle=writer.obstacle or _obstacle(plan, variant),
        flush=plan.options.flush,
        workload=plan.workload(),
        problem=problem_of(plan, variant),
        launched=variant.launched,
    )


def _python_identity(plan: Plan, variant: Variant) -> str:
    """Add what only the worker knows: the libraries' versions, and the kernels that the set-up launched."""
    packages = sorted({name.partition(".")[0] for name in plan.job.setup.modules} | {"numpy", "cupy"})
    versions = [str(getattr(sys.modules.get(name), "__version__", "")) for name in packages]
    parts = plan.job.python_identity, versions, sorted(plan.code_run_in_set_up)
    return hashlib.sha256((ascii(parts) + variant.own_python).encode()).hexdigest()[:16]


def _obstacle(plan: Plan, variant: Variant) -> str:
    if variant.reset is False:
        return "with reset=False, each would disturb what the other leaves"
    if not variant.launches:
        return ""
    if plan.launcher_in_set_up:
        return f"the set-up calls {plan.launcher_in_set_up}, which may leave something in the library"
    if plan.unrestored_variables and plan.code_run_in_set_up:
        return f"a kernel may have filled {min(plan.unrestored_variables)} in the set-up"
    return "a variant calls constant()" if plan.fills_variables_late else ""


class _Writer:
    """Replaces addresses by places in `buffers`, which grows as they turn up."""

    def __init__(self, plan: Plan, variant: Variant) -> None:
        self._plan = plan
        # A function passes its own arguments each time, so they need not be found again.
        self._needs_arrays = variant.timed.is_kernel
        self.buffers: list[Buffer] = []
        self.obstacle = ""

    def number_of(self, buffer: Buffer) -> int:
        if buffer not in self.buffers:
            self.buffers.append(buffer)
        return self.buffers.index(buffer)

    def launch(self, bound: BoundLaunch) -> Launch:
        kernel = bound.kernel
        values = tuple(self._argument(*each) for each in bound.values)
        return Launch(kernel.expression, kernel.binary.key, kernel.compiled.code, bound.geometry, values)

    def variable(self, buffer: Buffer) -> Value:
        first = buffer.snapshot or buffer.region
        numbers = np.empty(first.length, first.dtype)
        buffer.memory.copy(numbers.ctypes.data, first.address, first.nbytes)
        self._plan.backend.synchronize()
        value = self._value(buffer.name, numbers.tobytes(), is_pointer=False)
        return value._replace(shown=str(numbers[0])) if first.length == 1 else value

    def _argument(self, name: str, kind: ParameterType, data: bytes) -> Value:
        if kind.is_tensor_map and self._needs_arrays:
            self.obstacle = f"{name} is a tensor map, whose address cannot be changed"
        if kind.dtype is not None and (
            kind.is_floating or (not kind.is_pointer and kind.size < _POINTER.size)
        ):
            value = Value(name, data.hex())
        else:
            value = self._value(name, data, kind.is_pointer)
        if kind.is_pointer or kind.dtype is None or value.addresses:
            return value
        return value._replace(shown=", ".join(map(str, np.frombuffer(data, kind.dtype))))

    def _value(self, name: str, data: bytes, is_pointer: bool) -> Value:
        """A struct or an integer may hold addresses too."""
        rest, addresses = bytearray(data), []
        words = _POINTER.iter_unpack(data[: len(data) - len(data) % _POINTER.size])
        for index, (word,) in enumerate(words):
            position = index * _POINTER.size
            if buffer := self._plan.buffers.at(word):
                addresses.append(Address(position, self.number_of(buffer), word - buffer.region.address))
                _POINTER.pack_into(rest, position, 0)
            elif is_pointer and word:
                _POINTER.pack_into(rest, position, 0)
                if self._needs_arrays:
                    self.obstacle = f"{name} is an array that nbbench does not track"
            elif word in LIKELY_ADDRESSES and word % 4 == 0:
                self.obstacle = f"{name} may hold an address that nbbench does not track"
        return Value(name, rest.hex(), tuple(addresses))
