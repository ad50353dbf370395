"""Which rows of a search count as tied with its best."""

import pytest

from nbbench._model.tuning import Tuning
from nbbench._results.frame import to_frame
from nbbench._results.ranking import rankings


def placings(*rows):
    [ranking] = rankings(to_frame(list(rows), ["p"]), [], Tuning(("p",)))
    return [(each.place, each.is_tied) for each in ranking.placings]


@pytest.mark.parametrize(
    ("megahertz", "is_tied"), [(1590, False), (1560, False), (1200, True), (1900, False)]
)
def test_lower_clock_rules_no_row_out(row, megahertz, is_tied):
    best, other = row(time=1e-3, p=1, clock_hz=1590e6), row(time=1.1e-3, p=2, clock_hz=megahertz * 1e6)
    assert placings(best, other) == [(0, True), (1, is_tied)]


def test_two_cards_of_one_model_give_each_configuration_one_place(row):
    rows = [row(time=p * 1e-3 - card * 1e-6, p=p, device_id=card) for p in (1, 2) for card in (0, 1)]
    assert placings(*rows) == [(1, True), (3, False)]
