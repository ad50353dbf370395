"""Which plot fits which axes."""

from collections.abc import Mapping, Sequence
from typing import Any

from nbbench._model.axes import are_numbers

AxisValues = Mapping[str, Sequence[Any]]

# Those of a frame of results. A timeline has a frame of its own.
KINDS = ("line", "bar", "heatmap", "speedup", "bandwidth", "roofline", "samples", "revisions")


def default_kind(axes: AxisValues, sizes: Sequence[str], x: str | None = None) -> str:
    """Choose lines along a size, a heat map for two tuning axes, and bars where nothing is numeric."""
    numeric = [name for name, values in axes.items() if len(values) > 1 and are_numbers(values)]
    if x is not None:
        return "line" if x in numeric else "bar"
    if len(numeric) > 1 and not any(name in sizes for name in numeric):
        return "heatmap"
    return "line" if numeric else "bar"


def ranked_for_x(axes: AxisValues, sizes: Sequence[str], kind: str) -> list[str]:
    """Order the axes that vary by how well they serve as the x axis of a `kind` of plot."""

    def rank(name: str) -> tuple[bool, ...]:
        size, numeric = name in sizes, are_numbers(axes[name])
        if kind == "heatmap":
            return size, not numeric
        return name != "n" or not numeric, not size, not numeric

    varying = [name for name, values in axes.items() if len(values) > 1]
    return sorted(varying, key=lambda name: (rank(name), -len(axes[name])))
