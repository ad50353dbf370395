import math

from nbbench._model.columns import COLUMNS
from nbbench._results.frame import to_frame


def test_columns_stand_in_the_documented_order(row):
    df = to_frame([row(n=1, mine=2, summary_error=0.5)], ["n"])
    assert list(df.columns) == ["benchmark", "variant", "n", *list(COLUMNS)[2:], "summary_error", "mine"]


def test_gaps_get_plain_values():
    first = to_frame([{"benchmark": "b", "variant": "k", "status": "error"}], []).iloc[0]
    assert (first.message, first.samples, first.baseline) == ("", 0, False)
    assert math.isnan(first.time_s)


def test_an_empty_frame_has_the_dtypes_of_a_full_one(row):
    assert to_frame([], ["n"]).dtypes.equals(to_frame([row(n=1, registers=32)], ["n"]).dtypes)


def test_axes_keep_their_kind_and_every_digit(row):
    df = to_frame([row(n=2**62 + 1, q=1.0, fast=True)], ["n", "q", "fast"])
    assert [df[name].dtype.kind for name in ("n", "q", "fast")] == ["i", "f", "b"]
    assert df.n[0] == 2**62 + 1
