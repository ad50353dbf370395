"""The grammar of axes, and the states that they span."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbbench._model.axes import make_axis, pow2
from nbbench._model.ctype import ctype
from nbbench._model.errors import InputError
from nbbench._model.space import Space
from nbbench._syntax.axis_spec import parse_axes

VARIABLES = {"sizes": [1, 2], "span": range(3), "array": np.array([0.5, 1.5]), "table": np.eye(2), "one": 7}


def space(*specs, zips=(), where=()):
    return Space(tuple(parse_axes(spec, VARIABLES)[0] for spec in specs), zips, where)


def rows(states):
    return [tuple(state.values()) for state in states]


@pytest.mark.parametrize(
    ("spec", "values"),
    [
        ("n=5", [5]),
        ("n = [ 1, -2 , 3, ]", [1, -2, 3]),
        ("n=[2:10:4]", [2, 6, 10]),
        ("n=[2:9:4]", [2, 6]),
        ("n=[3:1:-1]", [3, 2, 1]),
        ("q=[.1:.3:.1]", [0.1, 0.2, 0.3]),
        ("q=[1,2.5,1e-3]", [1.0, 2.5, 0.001]),
        ("q=1.0", [1.0]),
        ("n=[2^20, 2**10, 1<<4, 1e6, 1.5e3, 0x10, 1_000]", [2**20, 1024, 16, 10**6, 1500, 16, 1000]),
        ("n[pow2]=[4:8:2]", [16, 64, 256]),
        ("n[pow2]=3", [8]),
        ("mode=[a, b c]", ["a", "b c"]),
        ("mode=['a,b', \"1\", '']", ["a,b", "1", ""]),
        ("mode=['1:2']", ["1:2"]),
        ("mode=[ns::Add, ns::Mul]", ["ns::Add", "ns::Mul"]),
        ("flag=[true,False]", [True, False]),
        ("T=[float, unsigned int, F16, I64]", [ctype(name) for name in ("float", "uint32", "half", "int64")]),
        ("T=[float, float4]", ["float", "float4"]),
        ("n=$sizes", [1, 2]),
        ("n=${span}", [0, 1, 2]),
        ("n[pow2]=$sizes", [2, 4]),
        ("q=$array", [0.5, 1.5]),
        ("n=$one", [7]),
    ],
)
def test_spec_gives_these_values_of_these_types(spec, values):
    found = parse_axes(spec, VARIABLES)[0].values
    assert [(value, type(value)) for value in found] == [(value, type(value)) for value in values]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("n", "name=values"),
        ("n=", "no values"),
        ("n=[]", "no values"),
        ("n=[1,2", r"closing \]"),
        ("n=1,2", "need brackets"),
        ("n=1:4", "need brackets"),
        ("n=[1,,2]", "missing before a comma"),
        ("n=[1 2]", "commas"),
        ("n=[4*1024]", "not a number"),
        ("n=[1,[2]]", "out of place"),
        ("n=[5:1]", "empty"),
        ("n=[1:5:0]", "step is 0"),
        ("n=[1:x]", "with numbers"),
        ("n=[1:2:3:4]", "start:stop:step"),
        ("n=[1:1000000000000]", "100,000 states"),
        ("q=[0:1:1e-12]", "100,000 states"),
        ("n=2^64", "64-bit"),
        ("n=9**9999999999", "too large"),
        ("n=[1,a]", "mixes kinds"),
        ("n[pow3]=1", "only flag"),
        ("n[pow2]=[1024]", "exponents from 0 to 62"),
        ("n[pow2]=1.5", "exponents"),
        ("n=$size", "Did you mean sizes"),
        ("n=$table", "takes 64-bit integers"),
        ("2n=1", "cannot name an axis"),
        ("in=1", "in_"),
        ("status=1", "column of the results"),
        ("time_s=1", "column of the results"),
    ],
)
def test_bad_spec_is_refused_with_its_cause(spec, cause):
    with pytest.raises(InputError, match=cause):
        parse_axes(spec, VARIABLES)[0]


def test_macro_without_a_value_is_one_as_for_a_compiler():
    axis = parse_axes("FAST", {}, is_macro=True)[0]
    assert (list(axis.values), axis.is_macro) == ([1], True)


def test_pow2_includes_both_ends_and_refuses_an_empty_range():
    assert pow2(4, 6) == [16, 32, 64]
    with pytest.raises(InputError, match="empty"):
        pow2(6, 4)


@pytest.mark.parametrize("values", [range(10**30), np.broadcast_to(1, 10**12), float("nan"), [None]])
def test_python_values_that_make_no_axis_are_refused(values):
    with pytest.raises(InputError):
        make_axis("n", values)


def test_last_axis_changes_fastest_and_repeats_count_once():
    assert rows(space("a=[1,2,1]", "b=[x,y]").states()) == [(1, "x"), (1, "y"), (2, "x"), (2, "y")]


def test_no_axes_make_one_state():
    assert space().states() == [{}]


def test_zipped_axes_step_together():
    states = space("a=[1,2]", "b=[5,6]", "c=[10,20]", zips=(("a", "c"),)).states()
    assert rows(states) == [(1, 5, 10), (1, 6, 10), (2, 5, 20), (2, 6, 20)]


def test_choosing_a_zipped_value_brings_its_partner():
    zipped = space("a=[1,2]", "b=[10,20]", zips=(("a", "b"),))
    assert rows(zipped.with_values({"a": 2}).states()) == [(2, 20)]
    assert rows(zipped.with_values({"a": 3, "b": 30}).states()) == [(3, 30)]
    with pytest.raises(InputError, match="give all of a, b"):
        zipped.with_values({"a": 3})


@pytest.mark.parametrize(
    "condition",
    [
        "a * T.size <= 8 and a > 1",
        "a == 2 && T == 'float' || a > 9",
        "min(a, 3) == 2 && !(T != 'float')",
        lambda state: state["a"] == 2 and state["T"] == "float",
    ],
)
def test_where_keeps_the_states_that_pass(condition):
    assert rows(space("a=[1:3]", "T=[float,double]", where=(condition,)).states()) == [(2, ctype("float"))]


@pytest.mark.parametrize(
    ("specs", "options", "cause"),
    [
        (["a=1", "a=2"], {}, "declared twice"),
        (["a=[1,2]", "b=1"], {"zips": (("a", "b"),)}, "a has 2, b has 1"),
        (["a=1", "b=1"], {"zips": (("a", "c"),)}, "no axis c"),
        (["a=1", "b=1", "c=1"], {"zips": (("a", "b"), ("b", "c"))}, "zipped twice"),
        (["block=1"], {"where": ("blok > 0",)}, "Did you mean block"),
        (["a=0"], {"where": ("1 / a",)}, "fails for a=0"),
        (["a=1"], {"where": ("a = 1",)}, "not a Python expression"),
        (["a=[0:100000]"], {}, "100,001 combinations"),
        (["a=[1:1e6]", "b=[1:1e6]"], {"where": ("a == b",)}, "10,000,000 combinations before"),
        (["a=[1:1000]", "b=[1:1000]"], {"where": ("a != b",)}, "Too many combinations pass"),
    ],
)
def test_bad_space_is_refused_with_its_cause(specs, options, cause):
    with pytest.raises(InputError, match=cause):
        space(*specs, **options).states()


def test_where_may_narrow_more_combinations_than_there_may_be_states():
    assert len(space("a=[1:400]", "b=[1:400]", where=("a == b",)).states()) == 400


PIECES = [*"[]:,=.-+^$'\" 019e_", "**", "<<", "n", "[pow2]", "float", "true", "$sizes", "1e400", "0x", "٣"]
SOUP = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)
quick = settings(derandomize=True, database=None, deadline=None, max_examples=300)


@quick
@given(st.text() | SOUP.map("n={}".format) | SOUP.map("n=[{}]".format) | SOUP.map("n[pow2]=[{}]".format))
def test_any_spec_gives_values_of_one_type_or_our_error(spec):
    try:
        values = parse_axes(spec, VARIABLES)[0].values
    except InputError:
        return
    assert len({type(value) for value in values[:100]}) == 1


@quick
@given(
    st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1)
    | st.lists(st.floats(-1e300, 1e300).filter(lambda value: value % 1), min_size=1)
)
def test_numbers_as_python_prints_them_are_read_back(values):
    assert parse_axes(f"n={values}", {})[0].values == values
