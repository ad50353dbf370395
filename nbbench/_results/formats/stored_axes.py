"""The axes of stored rows, which may have a name that a column has taken since."""

from collections.abc import Iterable

from nbbench._model.columns import RESERVED_NAMES, Row, axis_names
from nbbench._results.frame import free_names

# No release has let an axis have these names. Among the axes, such a column has only been moved there.
# Never add to them.
_NEVER_AXES = frozenset(
    {"benchmark", "message", "check", "time_s", "time_low_s", "time_high_s", "event_time_s", "hot_time_s"}
    | {"host_time_s", "noise", "samples", "stop_reason", "clock_hz", "items_per_s", "bytes_per_s"}
    | {"bandwidth_util", "flops_per_s", "registers", "shared_bytes", "spill_bytes", "occupancy", "device"}
    | {"device_id", "backend", "revision", "baseline"}
)


def stored_axes(columns: Iterable[str]) -> list[str]:
    return [name for name in axis_names(columns) if name not in _NEVER_AXES]


def todays_names(columns: Iterable[str]) -> list[str]:
    """Return a file's columns, with ``_`` appended to each axis whose name is reserved now."""
    names = list(columns)
    renamed = free_names(names, RESERVED_NAMES.intersection(stored_axes(names)))
    return [renamed.get(name, name) for name in names]


def with_todays_names(row: Row) -> Row:
    """Rename the axes of a journal's row. One that is damaged stays as it is."""
    if "variant" not in row or "status" not in row:
        return row
    return dict(zip(todays_names(row), row.values(), strict=True))
