"""A table of winners with its look-up, as a file that needs nothing else: C++, Python or JSON."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from string import Template
from typing import Any, NamedTuple

from nbbench._model.errors import InputError
from nbbench._model.program import python_name
from nbbench._results.formats.files import FilePath

_CPP_WORDS = frozenset(
    """alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const
    consteval constexpr constinit continue decltype default delete do double else enum explicit export extern
    false float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator
    or or_eq private protected public register requires return short signed sizeof static struct switch
    template this throw true try typedef typeid typename union unsigned using virtual void volatile while xor
    xor_eq std table count lookup Winner""".split()  # noqa: SIM905
)
_HEADER = Template("""\
// $origin
#pragma once

#include <cmath>
#include <cstring>
#include <stdexcept>
#include <type_traits>

$hide_macros

namespace $namespace {

struct Winner {
$members
};

constexpr int count = $count;
constexpr Winner table[count] = {
$rows
};

// The winner of the nearest size, going by ratios. If there is none for the other values, nullptr.
inline const Winner* lookup($parameters) {
    const Winner* nearest_ = nullptr;
    double least_ = 0;
    for (const Winner& each_ : table) {
        const double distance_ = $distance;
        if ($matches(!nearest_ || distance_ < least_)) nearest_ = &each_, least_ = distance_;
    }
    return nearest_;
}

// Calls a generic lambda with a winner's place as a constant, so table[place] can give template arguments.
template <class Function>
inline void with_constant(const Winner* winner_, Function&& function_) {
    if (!winner_) throw std::invalid_argument("$namespace: nothing was measured for these values");
$calls
}

}  // namespace $namespace

$restore_macros
""")
_MODULE = Template('''"""The best configuration for each size."""

import math as _math

# $origin
WINNERS = [
$rows
]


def lookup($parameters):
    """Return the variant and the axes that won at the nearest size, going by ratios."""
    return _nearest({$sizes}, {$others})


def _nearest(sizes, others):
    def distance(winner):
        return sum(abs(_math.log1p(size) - _math.log1p(winner[0][name])) for name, size in sizes.items())

    fitting = [winner for winner in WINNERS if others.items() <= winner[0].items()]
    if not fitting:
        known = {name: sorted({winner[0][name] for winner in WINNERS}) for name in others}
        raise LookupError(f"Nothing was measured for {others}. The table has {known}.")
    return dict(min(fitting, key=distance)[1])
''')


class Winner(NamedTuple):
    """`at` has the sizes and types, and `configuration` the variant and the other axes."""

    at: Mapping[str, Any]
    configuration: Mapping[str, Any]
    figures: Mapping[str, float]


class Table(NamedTuple):
    benchmark: str
    device: str
    revision: str
    objective: str
    # The axes along which the nearest counts. The others must be equal.
    sizes: Sequence[str]
    winners: Sequence[Winner]

    @property
    def origin(self) -> str:
        """One line of ASCII, which cannot end a comment."""
        measured = f"by {self.objective!a} on {self.device!a}"
        return f"From nbbench: {self.benchmark!a}, revision {self.revision}, {measured}."


def writer_for(path: FilePath) -> Callable[[Table], str]:
    writers = {".py": _module, ".json": _json} | dict.fromkeys((".h", ".hpp", ".cuh"), _header)
    if (suffix := PurePath(str(path)).suffix.lower()) not in writers:
        raise InputError(
            f"A dispatch table's name ends in one of {', '.join(writers)}, so it cannot be {path}."
        )
    return writers[suffix]


def _json(table: Table) -> str:
    winners = [{"at": each.at, "configuration": each.configuration, **each.figures} for each in table.winners]
    return json.dumps(table._asdict() | {"winners": winners}, indent=2) + "\n"


def _module(table: Table) -> str:
    def mapping(names: Sequence[str]) -> str:
        return ", ".join(f"{name!r}: {python_name(name)}" for name in names)

    keys = list(table.winners[0].at)
    return _MODULE.substitute(
        origin=table.origin,
        rows="\n".join(f"    ({each.at!r}, {each.configuration!r})," for each in table.winners),
        parameters=", ".join(map(python_name, keys)),
        sizes=mapping(table.sizes),
        others=mapping([name for name in keys if name not in table.sizes]),
    )


def _header(table: Table) -> str:
    first = table.winners[0]
    values = {**first.at, **first.configuration}
    names = {name: name + "_" * (name in _CPP_WORDS) for name in values}
    terms = [
        f"std::fabs(std::log1p(double({names[n]})) - std::log1p(double(each_.{names[n]})))"
        for n in table.sizes
    ]
    tests = [
        f"!std::strcmp({names[n]}, each_.{names[n]})"
        if isinstance(value, str)
        else f"{names[n]} == each_.{names[n]}"
        for n, value in first.at.items()
        if n not in table.sizes
    ]
    rows = ((*each.at.values(), *each.configuration.values()) for each in table.winners)
    namespace = re.sub(r"(?a)\W|^(?=\d)", "_", table.benchmark) + "_dispatch"
    return _HEADER.substitute(
        origin=table.origin,
        # An axis of the benchmark may be a macro of the program.
        hide_macros="\n".join(f'#pragma push_macro("{name}")\n#undef {name}' for name in names.values()),
        restore_macros="\n".join(f'#pragma pop_macro("{name}")' for name in names.values()),
        namespace=namespace,
        members="\n".join(f"    {_cpp_type(value)} {names[name]};" for name, value in values.items()),
        count=len(table.winners),
        rows="\n".join(f"    {{{', '.join(map(_cpp_value, row))}}}," for row in rows),
        parameters=", ".join(f"{_cpp_type(value)} {names[name]}" for name, value in first.at.items()),
        distance="\n            + ".join(terms) or "0",
        matches="".join(f"{test} && " for test in tests),
        calls="\n".join(
            f"    if (winner_ == &table[{place}]) function_(std::integral_constant<int, {place}>{{}});"
            for place in range(len(table.winners))
        ),
    )


def _cpp_type(value: Any) -> str:
    return {bool: "bool", int: "long long", float: "double", str: "const char*"}[type(value)]


def _cpp_value(value: Any) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda byte: b"\\%03o" % byte[0][0], value.encode(errors="replace"))
    return f'"{escaped.decode()}"'
