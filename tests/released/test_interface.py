"""The names and flags that a release's manual shows keep working. Never edit a release's record."""

import json
from pathlib import Path

import pytest
from released.interface import describe

import nbbench
from nbbench._model.job import BUILT_INS

RECORDS = sorted((Path(__file__).parent / "data").glob("api_*.json"))
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


@pytest.fixture(params=RECORDS, ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text())


@pytest.fixture(scope="module")
def today():
    return describe()


def broken_calls(old, new):
    """List the ways in which a call that fitted the parameters `old` may not fit `new`."""
    by_name = {each["name"]: each for each in new}
    problems = [f"{each['name']} is gone" for each in old if each["name"] not in by_name]
    old_order, new_order = (
        [each["name"] for each in own if each["kind"] in POSITIONAL] for own in (old, new)
    )
    if new_order[: len(old_order)] != old_order:
        problems.append("the order changed")
    were_required = {each["name"] for each in old if not each["default"]}
    for each in new:
        if not (each["default"] or each["name"] in were_required or each["kind"].startswith("VAR_")):
            problems.append(f"{each['name']} is required now")
    return problems


def test_releases_are_recorded():
    assert {"api_933c221", "api_35a8ced"} <= {path.stem for path in RECORDS}


def test_built_ins_are_the_members_of_a_state():
    assert {name for name in vars(nbbench.State) if name[0] != "_"} - {"bind"} == BUILT_INS


@pytest.mark.parametrize("part", ["names", "config", "built_ins"])
def test_no_name_is_gone(released, today, part):
    assert set(released[part]) <= set(today[part])


def test_no_choice_is_gone(released, today):
    for name, values in released["option_choices"].items():
        assert set(values) <= set(today["option_choices"][name]), name


def test_every_call_still_fits(released, today):
    for name, parameters in released["signatures"].items():
        assert broken_calls(parameters, today["signatures"][name]) == [], name


def test_every_flag_still_takes_the_same_values(released, today):
    for command, flags in released["commands"].items():
        assert flags.items() <= today["commands"][command].items(), command


def test_options_keep_their_defaults(released, today):
    assert released["option_defaults"].items() <= today["option_defaults"].items()


def test_columns_keep_their_order(released, today):
    assert [name for name in today["columns"] if name in released["columns"]] == released["columns"]


def test_a_renamed_moved_or_newly_required_parameter_counts_as_a_break():
    a, b = ({"name": name, "kind": "POSITIONAL_OR_KEYWORD", "default": None} for name in "ab")
    assert broken_calls([a], [a, b | {"default": "1"}]) == []
    assert broken_calls([a], [a, b]) == ["b is required now"]
    assert broken_calls([a, b], [b, a]) == ["the order changed"]
    assert "a is gone" in broken_calls([a], [b])
