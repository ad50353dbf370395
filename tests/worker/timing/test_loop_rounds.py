"""A change in the host's pace between two loops must not pass for a gap between their variants."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from nbbench._model.job import VariantResult
from nbbench._worker.kinds import loop


@pytest.mark.parametrize(
    ("microseconds", "is_mixed"),
    [
        ([50, 50], False),
        ([50, 200], True),
        ([50, 68, 68, 68], False),
        ([68, 50, 50, 50], False),
        ([50, 68] * 4, True),
    ],
)
def test_small_gap_counts_only_if_it_lasts(monkeypatch, microseconds, is_mixed):
    left = [each * 1e-6 for each in microseconds]
    monkeypatch.setattr(loop, "_loop_time", lambda plan, variant: left.pop(0))
    monkeypatch.setattr(loop, "may_repeat", lambda plan, variant: True)
    variants = {
        name: SimpleNamespace(name=name, duration=0, result=VariantResult(figures={"time_s": 1e-5}))
        for name in ("old", "new")
    }
    plan = Mock(hang_timeout=1, variants=variants, result=Mock(baseline="old"))
    for variant, columns in loop.measure(plan, list(variants.values())):
        variant.result.figures |= columns
    assert (left, bool(variants["new"].result.notes)) == ([], is_mixed)
