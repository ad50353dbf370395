"""`State`: what a set-up function gets, and the built-ins of a cell's Python part."""

import inspect
import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import replace
from types import FrameType
from typing import Any, Literal, NoReturn

import numpy as np

from nbbench._backends.protocol import Seeded
from nbbench._model.axes import is_integer
from nbbench._model.ctype import DType, component, is_float8, is_floating, limits, to_dtype
from nbbench._model.device import Device
from nbbench._model.errors import InputError, suggestion
from nbbench._model.options import SPECS, flag
from nbbench._model.program import CELL, PART_FILE, place
from nbbench._model.purpose import Explain
from nbbench._model.text import checked_text, shorten
from nbbench._worker.arrays.tensor_maps import tensor_map
from nbbench._worker.arrays.views import ArrayView, as_tensor, dense_view, is_array, view_of, weak_reference
from nbbench._worker.checks.expectation import Expectation
from nbbench._worker.checks.reference import Reference
from nbbench._worker.launch.kernels import Kernels
from nbbench._worker.plan import Plan, Skipped

VariantNames = str | Sequence[str] | None
Reset = Callable[[], Any] | Literal[False] | None
_NOT_GIVEN: Any = ...


class State:
    """One value of each axis, and the means to set up its variants.

    A ``setup`` function gets one, inside the worker. ``state["n"]`` is an axis's value. In a
    cell's Python part, the methods and properties are plain names.

    The arrays that its methods make lie on the backend, aligned to 256 bytes and between guard
    zones. As ``dtype``, a string is a C name (``"float"`` has 32 bits) or a sized name.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def __getitem__(self, axis: str) -> Any:
        axes = self._plan.scope.axes
        if axis not in axes:
            raise InputError(f"There is no axis {axis}.{suggestion(str(axis), axes)}")
        self._plan.scope.used_names.add(axis)
        return axes[axis]

    def __contains__(self, axis: object) -> bool:
        return axis in self._plan.scope.axes

    @property
    def kernels(self) -> Kernels:
        """The source's kernels, as attributes: ``state.kernels.scale[grid, block]``."""
        return self._plan.kernels

    @property
    def device(self) -> Device:
        """The device that this state runs on."""
        if isinstance(purpose := self._plan.job.purpose, Explain) and purpose.gpu:
            return replace(purpose.gpu, backend="cpu")
        return self._plan.backend.device

    @property
    def xp(self) -> Any:
        """CuPy on a GPU, and NumPy on the CPU."""
        return self._plan.backend.xp

    @property
    def np(self) -> Any:
        """NumPy."""
        return np

    @staticmethod
    def cdiv(a: int, b: int) -> int:
        """Return ``a / b``, rounded up."""
        return -(-a // b)

    def rand(self, *shape: Any, dtype: Any = "float") -> Any:
        """Return seeded random floats, uniform in [0, 1)."""
        return self._create(shape, _float_type("rand", dtype), Seeded(self._plan.scope.next_seed()))

    def randn(self, *shape: Any, dtype: Any = "float") -> Any:
        """Return seeded random floats, standard normal. Both signs make a check stronger than `rand` does."""
        contents = Seeded(self._plan.scope.next_seed(), is_normal=True)
        return self._create(shape, _float_type("randn", dtype), contents)

    def randint(self, low: int, high: int, *shape: Any, dtype: Any = "int") -> Any:
        """Return seeded random integers from `low` up to, but not including, `high`."""
        least, most = limits(dtype := to_dtype(dtype))
        if not (is_integer(low) and is_integer(high) and least <= int(low) < int(high) <= most + 1):
            raise InputError(
                f"randint needs whole numbers with {least} <= low < high <= {most + 1} for {dtype}, "
                f"but got {low!r} and {high!r}."
            )
        return self._create(shape, dtype, Seeded(self._plan.scope.next_seed(), int(low), int(high)))

    def zeros(self, *shape: Any, dtype: Any = "float") -> Any:
        """Return zeros."""
        return self._create(shape, to_dtype(dtype), 0)

    def empty(self, *shape: Any, dtype: Any = "float") -> Any:
        """Return an output array, poisoned so that an element that is never written shows."""
        return self._create(shape, to_dtype(dtype), None)

    def asarray(self, data: Any, dtype: Any = None) -> Any:
        """Return a contiguous copy of a list or of any library's array, converted to `dtype`."""
        view = dense_view(data if is_array(data) or dtype is None else np.array(data, to_dtype(dtype)))
        copy = None
        if dtype is not None and to_dtype(dtype) != view.dtype:
            if is_float8(view.dtype) or is_float8(to_dtype(dtype)):  # CuPy cannot convert these.
                copy = np.empty(view.shape, view.dtype)
                self._plan.buffers.memory.copy(copy.ctypes.data, view.address, copy.nbytes)
                self._plan.backend.synchronize()
            elif not isinstance(view.array, np.ndarray):
                copy = self._plan.buffers.create(view.shape, view.dtype, view, is_temporary=True)
            view = view_of((view.array if copy is None else copy).astype(to_dtype(dtype)))
        return self._create(view.shape, view.dtype, view)

    def tensor_map(
        self,
        array: Any,
        box: Sequence[int],
        *,
        swizzle: int = 0,
        l2_promotion: int = 0,
        nan_fill: bool = False,
    ) -> Any:
        """Return a ``CUtensorMap`` for tiles of the shape `box`, which is in the order of the array's axes.

        `swizzle` and `l2_promotion` are in bytes. With `nan_fill`, what lies outside the array reads as NaN.
        """
        if not is_array(array):
            raise InputError(f"tensor_map needs an array first, but got {shorten(repr(array))}.")
        view = self._plan.buffers.for_kernel(view_of(array), "")
        return tensor_map(self._plan.backend, view, box, swizzle, l2_promotion, nan_fill)

    def bind(self, **values: Any) -> None:
        """Give values to parameters, ``block``, ``grid`` or ``shared``, as assignment does in a cell."""
        self._plan.scope.variables.update(values)

    def constant(self, name: str, value: Any) -> None:
        """Fill a ``__constant__`` or ``__device__`` variable, or the start of it, with `value`.

        The variable is then restored before each cold sample, as an array is.
        """
        try:
            self._plan.fill_variable(name, value)
        except InputError as error:
            raise InputError(f"constant {name}: {error}") from None

    def variant(self, name: str, fn: Callable[[], Any], reset: Reset = None, host: bool = False) -> None:
        """Time `fn`: a launch such as ``kernel[grid, block]``, or any function without arguments.

        Arrays that it changes are restored, untimed, before each cold sample. `reset` is a
        function to run instead, or `False` for neither. With `host`, the host's clock times it.
        """
        if not isinstance(name, str) or not name:
            raise InputError(f"A variant's name comes first and is text, but got {shorten(repr(name))}.")
        if not callable(fn):
            raise InputError(
                f"Variant {name!r} needs something to call, but got {shorten(repr(fn))}. "
                "Pass kernel[grid, block] without calling it, or a lambda."
            )
        if not (reset is None or reset is False or callable(reset)):
            raise InputError(f"Variant {name!r}: reset must be a function or False, but got {reset!r}.")
        self._plan.add(checked_text(name, "A variant's name"), fn, reset, bool(host))

    def baseline(self, name: str, fn: Callable[[], Any], reset: Reset = None, host: bool = False) -> None:
        """Add one more variant, which speed-ups refer to. The arguments are those of `variant`."""
        if self._plan.baseline is not None:
            raise InputError(
                f"There is already a baseline, {self._plan.baseline!r}. Make {name!r} a variant."
            )
        self.variant(name, fn, reset, host)
        self._plan.baseline = name

    def expect(
        self,
        array: Any,
        value: Any = _NOT_GIVEN,
        rtol: float | None = None,
        atol: float | None = None,
        *,
        variant: VariantNames = None,
        key: Callable[[Any], Any] | None = None,
    ) -> None:
        """Require that after one run on fresh inputs, `array` equals `value` as it is now.

        With one argument, that is the value which the variants must return, or a tuple of several.
        `array` may be a function, which is called after the run. An array that a variant returns
        stands in for the first expectation's, and a tuple for all of them in order.
        By default `rtol` follows the dtype, `atol` is `rtol` times the largest magnitude in `value`,
        and integers are exact. `variant` limits the expectation to that variant, or to those.
        With `key`, ``key(result)`` is compared with ``key(value)``.
        """
        if value is _NOT_GIVEN:
            array, values = None, array if isinstance(array, tuple) else (array,)
        elif is_array(array) or callable(array):
            values = (value,)
        else:
            raise InputError(f"expect needs an array or a function first, but got {shorten(repr(array))}.")
        for name, tolerance in (("rtol", rtol), ("atol", atol)):
            if tolerance is not None:
                _check_amount(f"expect's {name}", tolerance)
        if not (key is None or callable(key)):
            raise InputError(f"expect's key must be a function, but got {shorten(repr(key))}.")
        buffers, frame = self._plan.buffers, inspect.currentframe()
        line, names = _line_of(frame.f_back if frame else None), _variant_names("expect", variant)
        for each in values:
            reference = Reference(
                buffers.memory, *buffers.region(key(each) if key else each, as_copy=True), rtol, atol
            )
            if is_array(array) and not key and not reference.fits(shape := view_of(array).shape):
                raise InputError(
                    f"expect got an array of shape {shape}, but a value of shape {reference.shape}."
                )
            address = view_of(each).address if is_array(each) and view_of(each).is_contiguous else None
            expectation = Expectation(array, reference, line, names, key, address, weak_reference(each))
            self._plan.expectations.append(expectation)

    def throughput(
        self,
        *,
        items: float | None = None,
        bytes: float | None = None,
        flops: float | None = None,
        variant: VariantNames = None,
    ) -> None:
        """State the work of one run: elements, bytes read plus written, and floating-point operations.

        It holds for all variants, or with `variant` for that one or those.
        """
        names = _variant_names("throughput", variant)
        for kind, amount in (("items", items), ("bytes", bytes), ("flops", flops)):
            if amount is None:
                continue
            _check_amount(f"throughput's {kind}", amount)
            for name in names:
                self._plan.work_by_variant.setdefault(name, {})[kind] = float(amount)
            if not names:
                if self._plan.variants and self._plan.work.get(kind, amount) != amount:
                    raise InputError(
                        f"throughput's {kind} holds for all of a state's variants, and is already set. "
                        'To set it for one, add variant="name".'
                    )
                self._plan.work[kind] = float(amount)

    def summary(self, name: str, value: Any) -> None:
        """Add the column ``summary_<name>``, with a number or a text, to this state's rows."""
        if getattr(value, "shape", None) == ():
            value = value.item()
        if not isinstance(name, str) or not isinstance(value, int | float | str):
            raise InputError(f"summary needs a name and a number or text, but got {shorten(repr(value))}.")
        if isinstance(value, str):
            checked_text(value, "A summary")
        self._plan.summaries[checked_text(name, "A summary's name")] = value

    def options(self, **measurement_options: Any) -> None:
        """Set measurement options, such as ``timeout=5``, for this state alone."""
        self._plan.options = self._plan.options.updated(measurement_options)
        for name in measurement_options:
            if not SPECS[name].per_state:
                raise InputError(f"{flag(name)} holds for the whole benchmark, so a state cannot set it.")

    def skip(self, reason: str) -> NoReturn:
        """End the set-up, and give this state ``skipped`` rows."""
        raise Skipped(str(reason))

    def _create(self, shape: tuple[Any, ...], dtype: DType, contents: int | Seeded | ArrayView | None) -> Any:
        extents = tuple(shape[0]) if len(shape) == 1 and isinstance(shape[0], tuple | list) else shape
        if not all(is_integer(extent) and extent >= 0 for extent in extents):
            raise InputError(
                f"A shape needs whole numbers of 0 or more, but got {shorten(repr(extents))}. "
                "Divide with //, and pass the type as dtype=."
            )
        buffers, shape = self._plan.buffers, tuple(map(int, extents))
        if isinstance(contents, Seeded) and not buffers.is_sealed:
            array = self._plan.scope.random_array(shape, dtype, contents)
        else:
            # An array made inside a variant is that run's own, and no input to restore.
            array = buffers.create(shape, dtype, contents, is_temporary=buffers.is_sealed)
        return as_tensor(array) if self._plan.options.arrays == "torch" else array


def _float_type(built_in: str, spec: Any) -> DType:
    dtype = to_dtype(spec)
    if not is_floating(component(dtype)):
        raise InputError(f"{built_in} makes floats, but got {dtype}. Use randint(low, high, n, dtype=...).")
    return dtype


def _variant_names(built_in: str, given: Any) -> tuple[str, ...]:
    """Read ``variant=``. No names stand for all variants."""
    if given is None:
        return ()
    names = tuple(given) if isinstance(given, list | tuple | set | frozenset) else (given,)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(
            f"{built_in}'s variant must be a name in quotes, or several, but got {shorten(repr(given))}."
        )
    return names


def _line_of(frame: FrameType | None) -> str:
    """Name the line that a frame of the user's code has reached."""
    if frame is None:
        return ""
    file_name = frame.f_code.co_filename
    return place(CELL if file_name == PART_FILE else file_name.rpartition("/")[2], frame.f_lineno)


def _check_amount(name: str, amount: Any) -> None:
    if not (isinstance(amount, numbers.Real) and math.isfinite(amount) and float(amount) >= 0):
        raise InputError(f"{name} must be a number of 0 or more, but got {shorten(repr(amount))}.")
