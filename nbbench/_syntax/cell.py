"""From the text of a cell to a benchmark."""

import argparse
import keyword
import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from nbbench._benchmark.benchmark import Benchmark, benchmark_from
from nbbench._benchmark.definition import Definition
from nbbench._benchmark.exports import Exports
from nbbench._benchmark.revision.copies import Copies
from nbbench._engine.pickling import setup_from_part
from nbbench._model.errors import InputError
from nbbench._model.job import Setup
from nbbench._model.options import Options
from nbbench._model.program import CELL, SourceFile
from nbbench._model.space import Space
from nbbench._model.text import plain, shorten
from nbbench._source.includes import check_size
from nbbench._source.lexer import without_comments
from nbbench._syntax.axis_spec import parse_axes, variable
from nbbench._syntax.flags import Parser, add_shared_arguments, given_devices, given_options, given_tuning
from nbbench._syntax.stray_python import refuse_stray_python

_OPTION_LINE = re.compile(r"\s*(--?|[–—])(?![Pp]ython\s*$)[A-Za-z]")
_SEPARATOR = re.compile(r"^[ \t]*(?:-{2,}|[–—]-?)[ \t]*python[ \t]*(?:#.*)?$", re.IGNORECASE | re.MULTILINE)
_FENCE = re.compile(r"^```[\w+]*[ \t]*$", re.MULTILINE)
_GAP = re.compile(r"""\s*(#\s(?!\s*(define\s+[A-Z_]+\b|include\s*[<"]|pragma\b)).*)?""")
_WORD = re.compile(
    r"""(?:"[^"]*"|'[^']*'|\[(?:\[[^\]]*\]|[^\]])*\]?|\([^()\[]*\)|\s*=\s*|,\s+(?=\w)|[^\s"'\[=])+|\S"""
)
_QUOTES = str.maketrans("“”‘’", "\"\"''")  # noqa: RUF001


@dataclass(frozen=True)
class Cell:
    """A parsed cell. `variable` is the notebook variable to bind, if any."""

    variable: str | None
    definition: Definition
    exports: Exports
    list_only: bool
    static: bool
    quiet: bool
    explain: bool
    fuzz: bool

    def benchmark(self) -> Benchmark:
        return benchmark_from(self.variable, self.definition, [self.exports])


@cache
def parser() -> Parser:
    made = Parser(prog="%%nbbench", usage="%%%%nbbench [NAME] [options]", add_help=False, allow_abbrev=False)
    add = made.add_argument
    add("name", nargs="?", metavar="NAME", help="the benchmark's name and variable")
    axis = "an axis: n=5, n=[1,2,3], n=[2:10:2], n[pow2]=[4:10], T=[float,half], m,n=[(1,2),(3,4)]"
    add(
        "-a",
        "--axis",
        dest="axes",
        action="append",
        type=lambda spec: (spec, False),
        metavar="SPEC",
        help=axis,
    )
    add(
        "-D",
        dest="axes",
        action="append",
        type=lambda spec: (spec, True),
        metavar="SPEC",
        help="a macro axis",
    )
    add("--zip", action="append", metavar="A,B", help="step these axes together")
    add(
        "--where",
        action="append",
        metavar="TEST",
        help='keep the states that pass, such as "BM * BN <= 4096"',
    )
    add("-k", "--kernel", action="append", metavar="NAME", help="time only this kernel")
    add("--source", metavar="FILE", help="CUDA from a file, read again at each run")
    add(
        "--problem",
        metavar="PATH",
        help="a problem of KernelBench, GPU MODE or LeetGPU, which the cell solves",
    )
    add("-I", dest="include_dirs", action="append", metavar="DIR", help="a folder of headers")
    add(
        "-X", "--compiler-flag", dest="flags", action="append", metavar="FLAG", help="a flag for the compiler"
    )
    add("--cluster", metavar="VARIABLE", help="a Dask client to spread the states over")
    add("--static", action="store_true", help="show a plot and a table without widgets")
    add_shared_arguments(made)
    return made


def parse_cell(line: str, body: str, variables: Mapping[str, Any], defaults: Options) -> Cell:
    """Parse a magic line and the text below it. `variables` are the notebook's."""
    check_size(len(body))
    lines = _FENCE.sub("", plain(body)).split("\n")
    count = _option_line_count(lines)
    arguments = parser().parse_args(_words([plain(line), *lines[:count]]))
    _check_name(arguments.name, variables)
    space = _space(arguments, variables)
    # The magic line is line 1.
    cuda, python = _split("\n".join(lines[count:]), count + 2, bool(arguments.problem))
    refuse_stray_python(cuda, variables)
    setup = setup_from_part(python, variables, space.names) if python and not arguments.problem else Setup()
    definition = Definition(
        space=space,
        source=_source(arguments, cuda),
        setup=setup,
        copies=Copies(variables, setup.copied_names),
        include_dirs=tuple(Path(each).expanduser() for each in arguments.include_dirs or ()),
        flags=tuple(flag for each in arguments.flags or () for flag in re.split(r"\s+(?=-)", each)),
        kernels=tuple(arguments.kernel or ()),
        options=defaults.updated(given_options(arguments, variables)),
        tuning=given_tuning(arguments, variables),
        devices=given_devices(arguments),
        cluster=variable(arguments.cluster, variables) if arguments.cluster else None,
    )
    if arguments.problem:
        definition = definition.solving(Path(arguments.problem).expanduser(), python)
    return Cell(
        arguments.name,
        definition,
        Exports(arguments),
        arguments.list,
        arguments.static,
        arguments.quiet,
        arguments.explain,
        arguments.fuzz,
    )


def _space(arguments: argparse.Namespace, variables: Mapping[str, Any]) -> Space:
    groups = [parse_axes(spec, variables, is_macro) for spec, is_macro in arguments.axes or ()]
    zips = tuple(tuple(re.findall(r"[^\s,\[\]]+", group)) for group in arguments.zip or ())
    space = Space(sum(groups, ()), tuple(filter(None, zips)), tuple(arguments.where or ()))
    for group in groups:
        space = space.with_zipped([axis.name for axis in group])
    return space


def _option_line_count(lines: list[str]) -> int:
    """Count the lines up to the last option. Blank lines and comments may stand between."""
    count = 0
    for number, text in enumerate(lines, 1):
        if _OPTION_LINE.match(text):
            count = number
        elif not _GAP.fullmatch(text):
            break
    return count


def _words(lines: list[str]) -> list[str]:
    """Split at spaces outside quotes and brackets. Quotes inside a word stay, for the axis grammar."""
    words: list[str] = []
    for line in lines:
        for word in _WORD.findall(_as_typed(line).rstrip().removesuffix("\\")):
            if word.startswith("#"):
                break
            if word in "\"'":
                raise InputError(f"A closing quote is missing in: {shorten(line.strip())}")
            if quoted := re.fullmatch(r"""(--[\w-]+=)?(?:"([^"]*)"|'([^']*)')""", word):
                word = (quoted[1] or "") + (quoted[2] or quoted[3] or "")
            # argparse would take a compiler flag for an option of ours.
            if words and words[-1] in ("-X", "--compiler-flag"):
                words[-1] = f"--compiler-flag={word}"
            else:
                words.append(word)
    return words


def _as_typed(line: str) -> str:
    """Undo a word processor's dashes before options, and its quotes."""
    return re.sub(r"(?<!\S)[–—](?=[A-Za-z](\w)?)", lambda dash: "--" if dash[1] else "-", line).translate(
        _QUOTES
    )


def _check_name(name: str | None, variables: Mapping[str, Any]) -> None:
    if name is None:
        return
    if not name.isidentifier() or keyword.iskeyword(name):
        message = f"{shorten(name)!r} cannot name a Python variable, so it cannot name a benchmark."
        if "=" in name:
            message += f" For an axis, write -a {shorten(name)}."
        raise InputError(message)
    if name in variables and not isinstance(variables[name], Benchmark):
        raise InputError(
            f"The variable {name} holds a {type(variables[name]).__name__}, which would be lost. "
            f"Choose another name, or run: del {name}"
        )


def _split(text: str, first_line: int, is_solution: bool) -> tuple[SourceFile, SourceFile | None]:
    """Return the CUDA text and the Python part."""
    if separator := _SEPARATOR.search(without_comments(text)):
        cuda, python = text[: separator.start()], text[separator.end() :].partition("\n")[2]
        python_line = first_line + cuda.count("\n") + 1
    elif _is_python(text, is_solution):
        cuda, python, python_line = "", text, first_line
    else:
        cuda, python, python_line = text, "", first_line
    if second := _SEPARATOR.search(python):
        line = python_line + python.count("\n", 0, second.start())
        raise InputError(f"line {line}: a cell has only one line --- python.")
    part = SourceFile(CELL, textwrap.dedent(python), python_line) if python.strip() else None
    return SourceFile(CELL, cuda, first_line), part


def _is_python(text: str, is_solution: bool) -> bool:
    """A solution in Python may hold CUDA in a string."""
    if is_solution:
        return bool(re.search(r"^(def|import|from) \w|^class \w+\(", text, re.MULTILINE))
    return "__global__" not in text and bool(re.search(r"\b(variant|baseline)\(", text))


def _source(arguments: argparse.Namespace, cuda: SourceFile) -> SourceFile | Path:
    if arguments.source is None:
        return cuda
    if without_comments(cuda.text).strip():
        raise InputError(
            "There is both --source and CUDA text in the cell. Put Python below a line --- python, "
            'or to use both, write #include "FILE" in the cell.'
        )
    return Path(arguments.source).expanduser()
