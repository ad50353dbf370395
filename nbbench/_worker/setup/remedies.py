"""Advice to add to those errors of libraries that do not show their cause."""

import re
import sys
import traceback

import numpy as np

from nbbench._backends.seeding import loaded_torch

_NUMPY_FOR_BFLOAT16 = "2.1.2"
# What PyTorch, pybind11 and Triton say of an array in place of a tensor.
_WANTS_TENSOR = re.compile(
    r"Tensor.*ndarray|ndarray.*Tensor|torch\.Tensor.*Invoked with:.*array\("
    r"|(argument of type|Unsupported type):.*ndarray",
    re.DOTALL,
)


def remedy_for(error: BaseException) -> str:
    """Return the sentences to append to the error's own, if there are any."""
    return _for_bfloat16(error) or _for_torch(error)


def _for_bfloat16(error: BaseException) -> str:
    """Explain the bare error that CuPy gives for this type under an older NumPy."""
    is_from_cupy = any("cupy" in frame.filename for frame in traceback.extract_tb(error.__traceback__))
    is_about_type = isinstance(error, KeyError) or "bfloat16" in str(error)
    if is_from_cupy and is_about_type and np.lib.NumpyVersion(np.__version__) < _NUMPY_FOR_BFLOAT16:
        return (
            f"CuPy {sys.modules['cupy'].__version__} has bfloat16 only with NumPy {_NUMPY_FOR_BFLOAT16} or "
            f'newer, and this is NumPy {np.__version__}. Run: pip install "numpy>={_NUMPY_FOR_BFLOAT16}"'
        )
    return ""


def _for_torch(error: BaseException) -> str:
    torch = loaded_torch()
    if not torch:
        return ""
    if isinstance(error, TypeError) and "CType" in str(error):
        return "PyTorch needs a dtype of its own. For a type T, that is T.torch."
    if isinstance(error, AttributeError):
        if type(error.obj).__name__ == "_OpNamespace":
            return "The worker has none of the notebook's operators. Define or load them in the Python part."
        wants_tensor = type(error.obj).__name__ == "ndarray" and hasattr(torch.Tensor, error.name or "")
    else:
        wants_tensor = bool(_WANTS_TENSOR.search(str(error)))
    if wants_tensor:
        return "With --arrays torch, built-ins such as randn return tensors. Convert others with asarray."
    return ""
