"""A program that was written against a release keeps working. Never edit a release's record."""

import json
from pathlib import Path

import pytest
from released.interface import describe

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
    problems = [f"{each['name']} changed or is gone" for each in old if each not in new]
    old_order, new_order = ([each for each in own if each["kind"] in POSITIONAL] for own in (old, new))
    if new_order[: len(old_order)] != old_order:
        problems.append("the order changed")
    for each in new:
        if each not in old and each["default"] is None and not each["kind"].startswith("VAR_"):
            problems.append(f"{each['name']} is new and has no default")
    return problems


def test_the_first_release_is_recorded():
    assert "api_933c221.json" in [path.name for path in RECORDS]


@pytest.mark.parametrize("part", ["names", "config", "built_ins"])
def test_no_name_is_gone(released, today, part):
    assert set(released[part]) <= set(today[part])


@pytest.mark.parametrize("part", ["bases", "option_choices"])
def test_no_base_class_or_choice_is_gone(released, today, part):
    for name, values in released[part].items():
        assert set(values) <= set(today[part][name]), name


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


def test_no_axis_name_becomes_forbidden(released, today):
    assert set(today["forbidden_axis_names"]) <= set(released["forbidden_axis_names"])


def test_a_renamed_moved_or_newly_required_parameter_counts_as_a_break():
    a, b = ({"name": name, "kind": "POSITIONAL_OR_KEYWORD", "default": None} for name in "ab")
    assert broken_calls([a], [a, b | {"default": "1"}]) == []
    assert broken_calls([a], [a, b]) == ["b is new and has no default"]
    assert broken_calls([a, b], [b, a]) == ["the order changed"]
    assert "a changed or is gone" in broken_calls([a], [b])
