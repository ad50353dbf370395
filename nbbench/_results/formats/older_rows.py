"""Rows from before the column ``timed_by`` get it on loading, so that they give no false verdict."""

from collections.abc import Mapping
from typing import Any

from nbbench._model.columns import Row

# Between two events, a gated sample reads at least this much above ``time_s``.
_LEAST_EVENT_COST_S = 1e-6
# A time by the host's clock had a margin of at least this share of the host's work.
_LEAST_HOST_ERROR = 0.6
# A smaller share of the time could sway no verdict.
_LEAST_HOST_SHARE = 0.01


def with_timed_by(row: Row) -> Row:
    return row if "timed_by" in row else row | {"timed_by": timed_by(row)}


def timed_by(row: Mapping[str, Any]) -> str:
    """Such a row does not say that it had ``host=True``, but its figures do. In doubt, it is ``host``."""
    time, high, between_events, hot, host = (
        value if isinstance(value := row.get(name), int | float) else float("nan")
        for name in ("time_s", "time_high_s", "event_time_s", "hot_time_s", "host_time_s")
    )
    if time != time:
        return ""
    if row.get("backend") == "cpu" or "timed ungated" in str(row.get("message")):
        return "host"
    has_room_for_host = not hot > 0 and time >= host >= _LEAST_HOST_SHARE * time
    shows_host = between_events - time < _LEAST_EVENT_COST_S or high - time >= _LEAST_HOST_ERROR * host
    return "host" if has_room_for_host and shows_host else "gate"
