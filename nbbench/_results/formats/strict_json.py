"""JSON that any parser reads. Python's own default writes NaN, which is not JSON."""

import json
import math
from typing import Any

import numpy as np


def dumps(value: Any) -> str:
    """Return `value` as one line of ASCII, with null for a figure that is not finite."""
    try:
        return json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        # Only when needed: walking a large document costs several times more than encoding it.
        return json.dumps(_plain(value), allow_nan=False, default=str)


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return _plain(value.item()) if isinstance(value, np.generic) else value
