"""Axes whose values do not reach the code, and so would give rows that differ only by noise."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from nbbench._benchmark.launched import received_by
from nbbench._model.axes import Axis
from nbbench._model.columns import Row
from nbbench._model.errors import InputError, suggestion
from nbbench._model.job import BUILT_INS, Setup
from nbbench._model.program import Program, cpp_literal, place, python_name
from nbbench._model.recipe import Recipe
from nbbench._model.space import Space
from nbbench._source.lexer import without_comments

_LAUNCH_NAMES = ("n", "block", "grid", "shared")
# A constant that is computed, as in `const int block = blockIdx.x`, merely shares the axis's name.
_LITERAL = r"[-( ]*(?:\d[\w.]*|true|false)(?:[-+*/<() ]+\d[\w.]*)*[) ]*"


def check_macros_are_free(program: Program) -> None:
    for file, macro in itertools.product(program.files, program.axis_macros):
        code = without_comments(file.text)
        constant = re.search(rf"\bconst(expr)?\s[\w \t]*\b{macro}\s*=", code)
        # Under #ifndef, the declaration is only a fallback.
        if constant and not re.search(rf"#\s*if.*\b{macro}\b", code):
            line = file.first_line + code.count("\n", 0, constant.start())
            raise InputError(
                f"{place(file.name, line)} declares {macro}, which -D {macro} makes a macro. "
                f"Remove the declaration.\n    {file.line(line).strip()}"
            )


def check_axes_are_used(space: Space, program: Program, setup: Setup) -> None:
    """Refuse an axis that neither the source nor the set-up names."""
    bindable = _parameter_names(program)
    if program.kernels:
        bindable.update(_LAUNCH_NAMES)
    read = setup.facts.names_read

    def is_used(axis: Axis) -> bool:
        is_named = axis.name in bindable | read or (axis.is_macro and axis.name in program.words)
        return is_named or axis.name.startswith("_") or axis.name in setup.carried_strings

    for axis in filter(lambda axis: not is_used(axis), space.axes):
        hint = suggestion(axis.name, program.words if axis.is_macro else bindable | read - BUILT_INS)
        if axis.name in program.words and not axis.is_macro and not setup.function:
            hint = f" To make it a macro, write -D {axis.name}=... instead."
        # A function may compute the name, a library may read the macro, and a zipped axis may be a label.
        has_library = axis.is_macro and any(flag.startswith("-I") for flag in program.flags)
        has_partner = any(is_used(space.axis(name)) for name in space.group(axis.name))
        if hint or not (setup.function or has_library or has_partner):
            raise InputError(
                f"Nothing uses the axis {axis.name}, so every value would time the same code.{hint} "
                "A name that starts with _ may go unused."
            )


def axes_that_the_source_ignores(space: Space, program: Program) -> dict[str, str]:
    """Warn of each axis whose name is in the source, but whose value makes no difference there."""
    bound = {"n", *_parameter_names(program)}
    axes = [axis for axis in space.axes if axis.name in program.words]
    if not axes:
        return {}
    given = [f"#define {flag[2:].replace('=', ' ', 1)}" for flag in program.flags if flag.startswith("-D")]
    code = without_comments("\n".join([*given, *program.device_code.values()]))
    warnings = {}
    for axis in axes:
        if axis.is_macro:
            warning = _only_asked_for(axis, code) or _compared_as_words(axis, code)
        else:
            warning = _hidden_from_preprocessor(axis, code)
            if not warning and axis.name not in bound:
                warning = _namesake(axis, code)
        if warning:
            warnings[axis.name] = warning
    return warnings


def _is_defined(name: str, code: str) -> bool:
    return bool(re.search(rf"#\s*define\s+{name}\b", code))


def _hidden_from_preprocessor(axis: Axis, code: str) -> str:
    name = axis.name
    if _is_defined(name, code) or not re.search(rf"#\s*(el)?if(n?def)?\b.*\b{name}\b", code):
        return ""
    return (
        f"The source tests {name} with #if, which sees only macros, and so never the axis's value. "
        f"Write -D {name}=... in place of -a, or use if constexpr."
    )


def _compared_as_words(axis: Axis, code: str) -> str:
    """To the preprocessor, any word that is no macro is 0."""
    words = [each for each in axis.values if isinstance(each, str) and each.isidentifier()]
    unknown = [word for word in words if not _is_defined(word, code)]
    test = rf"#\s*(el)?if\b.*\b{axis.name}\b.*\b({'|'.join(unknown)})\b"
    if len(unknown) < 2 or not re.search(test, code):
        return ""
    return (
        f"#if cannot tell {unknown[0]} from {unknown[1]}, since neither is a macro. "
        f"#define each value of {axis.name} as a number."
    )


def _namesake(axis: Axis, code: str) -> str:
    name = axis.name
    macro = re.search(rf"#\s*define\s+{name}[ \t]+(\S.*)", code)
    constant = re.search(rf"\b(?:const|constexpr|enum)\b[^;()]*\b{name}\s*=\s*({_LITERAL})\s*[;,}}]", code)
    found, is_read = macro or constant, len(re.findall(rf"\b{name}\b", code)) > 1
    if not (found and is_read) or set(map(cpp_literal, axis.values)) == {found[1].strip()}:
        return ""
    return (
        f"The source has its own {name}, which stays {found[1].strip()} whatever the axis says. "
        f"If it should follow the axis, write -D {name}=... in place of -a."
    )


def _only_asked_for(axis: Axis, code: str) -> str:
    name = axis.name
    asked = re.findall(rf"(?:#\s*ifn?def\s+|\bdefined\s*\(?\s*){name}\b", code)
    if len(axis.values) < 2 or not asked or len(asked) < len(re.findall(rf"\b{name}\b", code)):
        return ""
    return f"The source only asks whether {name} is defined, which it is for every value. Write #if {name}."


def axes_that_launches_override(
    space: Space, program: Program, rows: Sequence[tuple[Row, Recipe | None]]
) -> dict[str, str]:
    """Warn of each axis that the launches take by name, but with one value whatever the axis's."""
    # A function may make many launches, of which a recipe has only some.
    launches = [
        (row, received_by(each, program))
        for row, own in rows
        if own and own.is_kernel
        for each in own.launches[:1]
    ]
    warnings = {}
    for name in space.names:
        values: dict[str, set[Any]] = defaultdict(set)
        texts: dict[str, set[str]] = defaultdict(set)
        for row, received in launches:
            if name in received:
                values[row["variant"]].add(row[name])
                texts[row["variant"]].add(received[name].text)
        varied = [variant for variant, own in values.items() if len(own) > 1]
        if varied and all(len(texts[variant]) == 1 for variant in varied):
            [text] = texts[varied[0]]
            warnings[name] = f"{varied[0]} was launched with {name} = {text} for every value of that axis."
    return warnings


def axes_without_effect(space: Space, rows: Sequence[tuple[Row, Recipe | None]]) -> dict[str, str]:
    """Warn of each axis along which the records of the functions, and all else, have stayed the same."""
    if not any(recipe and recipe.launched and recipe.launched.digest for _, recipe in rows):
        return {}
    warnings: dict[str, str] = {}
    for group in (group for group in space.groups if not all(name.startswith("_") for name in group)):
        held = ["variant", "device_id", *(name for name in space.names if name not in group)]
        lines: dict[tuple[Any, ...], list[object]] = defaultdict(list)
        for row, recipe in rows:
            lines[tuple(row[name] for name in held)].append(_work_of(recipe))
        compared = [line for line in lines.values() if len(line) > 1]
        if compared and all(None not in line and len(set(line)) == 1 for line in compared):
            warnings |= {
                name: f"The axis {name} had no effect: its values launched the same code, with the same "
                "shapes and arguments."
                for name in group
            }
    return warnings


def _work_of(recipe: Recipe | None) -> object:
    """Return what stands for all that a row timed, or `None` if some of that is not known."""
    if recipe is None or recipe.on_host_clock:
        return None
    if recipe.is_kernel:
        launches: object = tuple((each.code, each.call) for each in recipe.launches)
    else:
        launches = recipe.launched and recipe.launched.digest
    return (
        (launches, recipe.variables, recipe.all_arrays, recipe.flush, recipe.has_own_reset)
        if launches
        else None
    )


def unused_axes(space: Space, setup: Setup, used_names: Collection[str]) -> dict[str, str]:
    """Warn of what only running shows, such as a ``block`` axis beside ``kernel[grid, 256]``."""
    used = {*used_names, *setup.facts.names_read, *(axis.name for axis in space.axes if axis.is_macro)}
    return {
        name: f"Nothing used the axis {name}, so every value timed the same code."
        for name in space.names
        if not (name.startswith("_") or used.intersection(space.group(name)))
    }


def _parameter_names(program: Program) -> set[str]:
    parameters = (p for k in program.kernels for p in (*k.parameters, *(k.template_parameters or ())))
    return {python_name(parameter.name) for parameter in parameters}
