"""Choosing points, on made-up costs."""

import numpy as np
import pytest

from nbbench._model.axes import make_axis
from nbbench._model.space import Space
from nbbench._tuning.candidates import Candidates
from nbbench._tuning.strategy import propose


def candidates(conditions=(), zips=(), fixed=None, **axes):
    return Candidates(Space(tuple(make_axis(*each) for each in axes.items()), zips, conditions), fixed or {})


def search(own, cost, budget, seed=0):
    """Return the states in their order, and their costs."""
    costs = {}
    while points := propose(own, costs, min(8, budget - len(costs)), seed):
        assert not costs.keys() & points
        costs |= {point: cost(**own.state(point)) for point in points}
    return list(map(own.state, costs)), list(costs.values())


def bowl(**state):
    return 1 + sum((value - 3 - place % 4) ** 2 for place, value in enumerate(state.values())) / 10


def test_small_space_is_tried_whole_and_once():
    states, _ = search(candidates(["a < b"], a=range(9), b=range(9)), bowl, 200)
    assert sorted((each["a"], each["b"]) for each in states) == [
        (a, b) for a in range(9) for b in range(a + 1, 9)
    ]


def test_billion_combinations_are_searched_within_their_constraints():
    own = candidates(["a + b <= 9", "c != d"], **dict.fromkeys("abcdefghi", range(10)))
    states, costs = search(own, bowl, 200)
    assert own.listed is None
    assert len(states) == 200
    assert all(each["a"] + each["b"] <= 9 and each["c"] != each["d"] for each in states)
    assert min(costs) < 1.6 < min(costs[:16])


def test_search_finds_its_way_where_one_combination_in_a_hundred_thousand_passes():
    own = candidates(["a == b == c == d == e == f"], **dict.fromkeys("abcdefghi", range(10)))
    assert len(search(own, bowl, 24)[0]) == 24


def test_runners_up_change_no_choice_and_foresee_most_of_the_next():
    own, costs, foreseen, likely = candidates(a=range(12), b=range(12), c=range(12)), {}, [], []
    for _ in range(10):
        ranked = propose(own, costs, 8, runners_up=40)
        assert ranked[:8] == propose(own, costs, 8)
        foreseen.append(len(set(ranked[:8]) & set(likely)))
        likely = ranked[8:]
        costs |= {point: bowl(**own.state(point)) for point in ranked[:8]}
    assert foreseen[1] == 8
    assert sum(foreseen[3:]) > 7 * 8 / 3


def test_same_seed_gives_the_same_search():
    own = candidates(**dict.fromkeys("abcd", range(10)))
    assert search(own, bowl, 40) == search(own, bowl, 40) != search(own, bowl, 40, seed=1)


@pytest.mark.parametrize("shape", [lambda cost: cost, lambda cost: -1 / cost, lambda cost: cost - 2])
def test_costs_of_any_sign_lead_to_the_optimum(shape):
    _, costs = search(
        candidates(**dict.fromkeys("abcd", range(10))), lambda **state: shape(bowl(**state)), 100
    )
    assert min(costs) == shape(1)


def test_search_learns_to_avoid_failures():
    own = candidates(**dict.fromkeys("abcd", range(10)))
    _, costs = search(own, lambda **state: bowl(**state) if state["a"] < 4 else None, 120)
    assert np.mean([cost is None for cost in costs[40:]]) < 0.3


@pytest.mark.parametrize("cost", [None, 0.0, 5.0])
def test_search_goes_on_where_all_costs_are_equal(cost):
    assert len(search(candidates(a=range(30), b=range(30)), lambda **_: cost, 50)[0]) == 50


def test_zipped_text_and_fixed_axes_keep_their_values():
    own = candidates(zips=(("a", "b"),), fixed={"n": 2}, a=[3, 1], n=[1, 2], mode=["x", "y"], b=[30, 10])
    states, _ = search(own, lambda **_: 1.0, 10)
    assert sorted(tuple(each.values()) for each in states) == [
        (a, 2, mode, 10 * a) for a in (1, 3) for mode in "xy"
    ]
    assert own.state(own.point_of(states[0])) == states[0]
    assert own.point_of(states[0] | {"n": 1}) is own.point_of(states[0] | {"b": 7}) is None
