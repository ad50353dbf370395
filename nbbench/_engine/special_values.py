"""Values that cloudpickle cannot copy, or copies with a difference that the user should know of."""

import contextlib
import functools
import importlib
import inspect
import operator
import pkgutil
import sys
import types
from typing import Any

import numpy as np

from nbbench._backends.seeding import loaded_torch
from nbbench._source.extensions import extension_of, load_extension, load_function
from nbbench._source.python_facts import meaning_of
from nbbench._system.installation import is_in_library


def reduction_for(value: Any) -> tuple[Any, tuple[Any, ...]] | None:
    """Return a function and the arguments that make the value again, if cloudpickle cannot."""
    kind = type(value)
    # Such as torch.backends.
    if isinstance(value, types.ModuleType) and kind is not types.ModuleType:
        return importlib.import_module, (value.__name__,)
    if isinstance(value, type) and (place := _place_in_library(value)):
        return pkgutil.resolve_name, (place,)
    jit = sys.modules.get("triton.runtime.jit")
    if jit and isinstance(value, getattr(jit, "JITCallable", jit.JITFunction)):
        return _made_again(value)
    if kind.__name__ == "_lru_cache_wrapper" and value.__module__ == "__main__":
        return functools.lru_cache(**value.cache_parameters()), (value.__wrapped__,)
    if extension := extension_of(value):
        torch = loaded_torch()
        if isinstance(value, types.ModuleType):
            return load_extension, (extension, torch)
        return load_function, (extension, torch, value.__name__)
    return None


def surprise_in(value: Any) -> str:
    """Say how a worker's copy of the value will not be what the user may expect, if it will not."""
    torch, cupy = loaded_torch(), sys.modules.get("cupy")
    if isinstance(value, types.FunctionType) and _is_from_before_a_reload(value):
        return (
            f"{value.__qualname__} is the old code, from before {value.__module__} was reloaded. "
            "To time the new code, import it again."
        )
    if torch and isinstance(value, torch.nn.Module) and getattr(value, "_compiled_call_impl", None):
        return (
            f"The worker's copy of the notebook's {type(value).__name__} is not compiled. "
            "Call its compile() in the Python part, or use torch.compile(model)."
        )
    is_array = isinstance(value, np.ndarray) or (cupy and isinstance(value, cupy.ndarray))
    if is_array and not (value.flags.c_contiguous or value.flags.f_contiguous):
        return (
            "A strided array of the notebook's is contiguous in the worker, unless it overlaps another. "
            "To time the strides, take the view in the Python part."
        )
    return ""


def _place_in_library(kind: type) -> str:
    """Say where a library offers a class that cannot be found by its own name, as pickle would try."""
    module = sys.modules.get(getattr(kind, "__module__", ""))
    if not is_in_library(getattr(module, "__file__", None) or ""):
        return ""
    with contextlib.suppress(AttributeError):
        if operator.attrgetter(kind.__qualname__)(module) is kind:
            return ""
    return next((f"{kind.__module__}:{name}" for name, each in vars(module).items() if each is kind), "")


def _made_again(kernel: Any) -> tuple[Any, tuple[Any, ...]]:
    """Triton's objects hold locks and compiled code, but also each argument that they were made with."""
    names = inspect.signature(type(kernel)).parameters
    held = {name.removeprefix("_"): value for name, value in sorted(vars(kernel).items(), reverse=True)}
    return type(kernel), tuple(held.get(name, parameter.default) for name, parameter in names.items())


def _is_from_before_a_reload(function: types.FunctionType) -> bool:
    module = sys.modules.get(function.__module__)
    if function.__module__ == "__main__" or getattr(module, "__dict__", None) is not function.__globals__:
        return False
    try:
        present = inspect.unwrap(operator.attrgetter(function.__qualname__)(module))
    except AttributeError:
        return False
    code = getattr(present, "__code__", function.__code__)
    return code.co_qualname == function.__code__.co_qualname and meaning_of(code) != meaning_of(
        function.__code__
    )
