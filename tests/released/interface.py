"""Describe nbbench's public interface as JSON.

To pin a release, run this file at its commit, and save the output as data/api_COMMIT.json.
"""

import argparse
import inspect
import json

import nbbench
from nbbench._cli.main import _parser as command_parser
from nbbench._model.job import BUILT_INS
from nbbench._model.options import SPECS, Options
from nbbench._notebook.magic import NBBench
from nbbench._results.frame import to_frame
from nbbench._syntax.cell import parser as magic_parser
from nbbench._worker.launch.kernels import Kernel, Kernels

OPERATORS = ("__call__", "__contains__", "__getitem__", "__getattr__", "__iter__")
# Users get these from nbbench, and never construct them.
HANDED_OUT = {"State": nbbench.State, "CType": nbbench.CType, "Kernel": Kernel, "Kernels": Kernels}


def parameters(function):
    return [
        {"name": each.name, "kind": each.kind.name, "default": each.default is not each.empty}
        for each in inspect.signature(function).parameters.values()
    ]


def members(kind):
    return {name: value for name, value in vars(kind).items() if name[0] != "_" or name in OPERATORS}


def public_objects():
    exported = {name: getattr(nbbench, name) for name in nbbench.__all__} | HANDED_OUT
    found = dict(exported)
    for name, value in exported.items():
        if isinstance(value, type):
            found |= {f"{name}.{member}": getattr(value, member) for member in members(value)}
    return found


def signatures():
    found = {name: value for name, value in public_objects().items() if inspect.isfunction(value)}
    found |= {"Benchmark": nbbench.Benchmark, "Device": nbbench.Device}
    return {name: parameters(function) for name, function in found.items()}


def flags(parser):
    """Map each flag to the way it takes values. A positional argument goes by its place."""
    found = {}
    positional = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        for name in action.option_strings or [f"argument {positional.index(action) + 1}"]:
            found[name] = {"values": action.nargs, "repeats": isinstance(action, argparse._AppendAction)}
    return found


def commands():
    top = command_parser()
    [subcommands] = [action.choices for action in top._actions if isinstance(action.choices, dict)]
    parsers = {"%%nbbench": magic_parser(), "nbbench": top}
    parsers |= {f"nbbench {name}": parser for name, parser in subcommands.items()}
    return {name: flags(parser) for name, parser in parsers.items()}


def describe():
    return {
        "names": sorted(public_objects()),
        "signatures": signatures(),
        "commands": commands(),
        "option_defaults": {name: getattr(Options(), name) for name in SPECS},
        "option_choices": {name: list(spec.choices) for name, spec in SPECS.items() if spec.choices},
        "config": sorted(NBBench.class_trait_names(config=True)),
        "built_ins": sorted(BUILT_INS),
        "columns": list(to_frame([], []).columns),
    }


if __name__ == "__main__":
    print(json.dumps(describe(), indent=1))
