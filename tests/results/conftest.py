import pytest

from nbbench._results.frame import to_frame


def measured_row(variant="k", time=100e-6, **fields):
    """A row whose time is known to 0.1%."""
    return {
        "benchmark": "b",
        "variant": variant,
        "status": "ok",
        "check": "none",
        "time_s": time,
        "time_low_s": float(f"{time * 0.999:.9g}"),
        "time_high_s": float(f"{time * 1.001:.9g}"),
        "event_time_s": float(f"{time + 3e-6:.9g}"),
        "timed_by": "gate",
        "noise": 0.004,
        "samples": 40,
        "device": "H100",
        "device_id": 0,
        "backend": "cuda",
        "revision": "r3fa9c01b2d",
    } | fields


@pytest.fixture(scope="session")
def row():
    return measured_row


@pytest.fixture
def results():
    """Two benchmarks with every kind of axis, status and awkward text."""
    common = {"n": 1048576, "T": "float", "q": 0.125, "fast": True}
    rows = [
        measured_row(
            "naive", 1.23456789e-4, **common, baseline=True, bytes_per_s=1.98765432e12, registers=32
        ),
        measured_row("=1+1", 6.5e-6, **common, summary_note="größer; ok", summary_error=-1.5e-7),
        measured_row("007", **common | {"n": 2**40}, status="wrong", message='y[3] is 1, not "2"\nline 2'),
        {
            "benchmark": "b",
            "variant": "NA",
            **common,
            "status": "skipped",
            "device": "H100",
            "backend": "cuda",
        },
        measured_row("other", 2.5, benchmark="other", mode="1,5"),
    ]
    return to_frame(rows, ["n", "T", "q", "fast", "mode"])
