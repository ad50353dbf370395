"""The command-line spelling of the options, shared by the magic and ``nbbench run``."""

import argparse
import re
from collections.abc import Mapping
from typing import Any, NoReturn

from nbbench._engine.placement import DeviceChoice
from nbbench._model.errors import InputError, suggestion
from nbbench._model.options import SPECS, flag
from nbbench._model.tuning import Tuning, tuning_of
from nbbench._syntax.axis_spec import variable


class Parser(argparse.ArgumentParser):
    """A parser that raises `InputError` instead of exiting."""

    def error(self, message: str) -> NoReturn:
        """Raise, with a suggestion for a mistyped option."""
        mistyped = re.search(r"unrecognized arguments: .*?(--[\w-]+)", message)
        hint = suggestion(mistyped[1], self._option_string_actions) if mistyped else ""
        if axis := re.search(r"unrecognized arguments: .*?(?<!\S)(\w[\w,]*(\[pow2\])?\s*=\s*\S+)", message):
            hint += f" For an axis, write -a {axis[1]}."
        raise InputError(f"{message[:1].upper()}{message[1:]}.{hint}")


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of a benchmark's run."""
    add = parser.add_argument
    add("--tune", action="append", metavar="A,B", help="search these axes instead of sweeping them")
    add("--budget", metavar="N|TIME", help="states for each search (200), or a time for all, such as 60s")
    add("--objective", metavar="COLUMN", help="what a search optimises (time_s)")
    add("--explain", action="store_true", help="afterwards, say why the largest size is slow or wrong")
    add("--fuzz", action="store_true", help="afterwards, try to break it on other sizes and values")
    add("--list", action="store_true", help="list the states, and measure nothing")
    add_measuring_arguments(parser)


def add_measuring_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that say where and how to measure, and where to export."""
    add = parser.add_argument
    add("-d", "--devices", "--device", metavar="IDS", help="local GPUs: 0, 0,1 or all")
    add("-q", "--quiet", action="store_true", help="show nothing")
    add("--csv", metavar="FILE", help="export CSV when the sweep ends or is interrupted")
    add("--json", metavar="FILE", help="likewise, NVBench's JSON, or with - to standard output")
    add("--markdown", "--md", metavar="FILE", help="likewise, a Markdown table")
    add("--report", metavar="FILE", help="likewise, a summary for people: Markdown, or a page for .html")
    for name, spec in SPECS.items():
        if spec.kind is bool:
            add(flag(name), action="store_const", const=True, help=spec.help)
        else:
            metavar = "|".join(spec.choices) or ("NAME" if spec.kind is str else "N")
            add(flag(name), type=str if spec.kind is str else number, metavar=metavar, help=spec.help)


def number(text: str) -> int | float:
    """Read a number. Which numbers an option takes is for `Options` to say."""
    value = float(text)
    return int(value) if value.is_integer() else value


def given_options(arguments: argparse.Namespace, variables: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values for `Options` that were given, with ``$name`` looked up."""
    given = {name: value for name in SPECS if (value := getattr(arguments, name)) is not None}
    return {
        name: variable(value, variables) if str(value)[:1] == "$" else value for name, value in given.items()
    }


def given_tuning(
    arguments: argparse.Namespace, variables: Mapping[str, Any], before: Tuning | None = None
) -> Tuning | None:
    """Read ``--tune``, ``--budget`` and ``--objective``, which replace their parts of `before`."""
    budget = arguments.budget
    if str(budget).startswith("$"):
        budget = variable(budget, variables)
    return tuning_of(tuple(arguments.tune or ()), budget, arguments.objective, before)


def given_devices(arguments: argparse.Namespace) -> DeviceChoice:
    text = arguments.devices
    if text is None:
        return None
    if text == "all":
        return "all"
    if not re.fullmatch(r"\[?\s*\d{1,4}(\s*,\s*\d{1,4})*\s*\]?", text):
        raise InputError(f"-d needs device numbers such as 0,1, or all, but got {text!r}.")
    return [int(each) for each in re.findall(r"\d+", text)]
