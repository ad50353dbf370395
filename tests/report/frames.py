"""Frames with invented times, for testing what is drawn from them."""

import itertools
import math

import pandas as pd

from nbbench._model.device import Device
from nbbench._results.frame import to_frame

CARD = Device(backend="cuda", id=0, name="Test card", peak_bytes_per_s=2e12, peak_flops_per_s=5e13)
SIZES = [2**power for power in range(16, 25)]


def invented_time(rank, state):
    """Later variants are faster, and so are values of a tuning axis near 256 (block) or 16 (any other)."""
    time = (1e-6 + state.get("n", 2**22) * 1e-11 * (2 if state.get("T") == "double" else 1)) / (1 + rank / 4)
    for name, value in state.items():
        if name != "n" and type(value) is int:
            time *= 1 + 0.2 * abs(math.log2(value / (256 if name == "block" else 16)))
    return time


def frame(variants=("naive", "tiled"), change=None, **axes):
    """Return a row for each state and variant. `change` maps a row to the columns to replace."""
    rows = []
    for values in itertools.product(*axes.values()):
        state = dict(zip(axes, values, strict=True))
        for rank, variant in enumerate(variants):
            time, size = invented_time(rank, state), state.get("n", 2**22)
            row = {"benchmark": "copy", "variant": variant, **state, "status": "ok", "check": "passed"}
            row |= {"time_s": time, "time_low_s": 0.99 * time, "time_high_s": 1.01 * time, "samples": 64}
            row |= {"bytes_per_s": 8 * size / time, "bandwidth_util": 8 * size / time / CARD.peak_bytes_per_s}
            row |= {"flops_per_s": 2 * (1 + rank) * size / time, "event_time_s": time + 3e-6}
            row |= {"device": CARD.name, "device_id": 0, "backend": "cuda", "revision": "abc"}
            rows.append(row | ((change and change(row)) or {}))
    return to_frame(rows, list(axes))


def samples_of(df):
    """Return twenty samples around each row's time."""
    keys = df.loc[:, :"status"].columns[:-1].tolist()
    return pd.concat(
        df[[*keys, "device_id"]].assign(sample=index, event_time_s=df.event_time_s * (0.95 + index**2 / 2000))
        for index in range(20)
    )


def wrong_if(variant):
    """Return a `change` that makes one variant wrong."""
    wrong = {"status": "wrong", "check": "failed"}
    return lambda row: (
        wrong | {"message": f"y differs in {row['time_s']:.0e} places"} if row["variant"] == variant else {}
    )
