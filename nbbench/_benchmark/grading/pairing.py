"""Find the problems and the solutions in two folders, and tell which solves which."""

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from nbbench._model.errors import InputError
from nbbench._source.assignments import FORMATS, problem_at, read_problem

_KERNELBENCH_NAME = re.compile(r"level_(\d+)_problem_(\d+)_")


class Pair(NamedTuple):
    """`name` is the solution's path within its folder. Without a `problem`, `obstacle` says why."""

    name: str
    solution: Path
    problem: Path | None = None
    problem_name: str = ""
    obstacle: str = ""


def pairs_in(problems: Path, solutions: Path) -> list[Pair]:
    known = _problems_in(problems)
    if not solutions.exists():
        raise InputError(f"There are no solutions at {solutions}.")
    root = solutions if solutions.is_dir() else solutions.parent
    files = [each for each in _files(solutions) if each.suffix in (".py", ".cu") and each not in known]
    if not files:
        raise InputError(f"{solutions} holds no solution. nbbench looked for .py and .cu files.")
    return [_pair(str(each.relative_to(root)), each, known) for each in files]


def _files(path: Path) -> list[Path]:
    """Hidden folders hold checkpoints and caches."""
    if not path.is_dir():
        return [path]
    shown = (each for each in path.rglob("*") if not re.search(r"(^|/)[._]", str(each.relative_to(path))))
    return sorted(each for each in shown if each.is_file())


def _problems_in(path: Path) -> dict[Path, str]:
    """Return their names, by their files or folders."""
    if not path.is_dir() or problem_at(path):
        return {path: read_problem(path).name}
    found = {}
    for file in _files(path):
        # A broken one must not stop the rest. Its solutions are told that they have no problem.
        with contextlib.suppress(InputError):
            if problem := problem_at(file):
                found[file] = problem.name
    if not found:
        raise InputError(f"{path} holds no problem of a known format. nbbench looked for {FORMATS}.")
    return found


def _pair(name: str, solution: Path, known: Mapping[Path, str]) -> Pair:
    if numbers := _KERNELBENCH_NAME.match(solution.name):
        level, number = numbers.groups()
        numbered = [path for path, own in known.items() if own.partition("_")[0] == number]
        # Problems may have been copied out of their levels' folders.
        fitting = [
            path for path in numbered if re.fullmatch(rf"level_?{level}|(?!level).*", path.parent.name)
        ]
    else:
        words = f"{solution.parent.name}/{name}"
        named = [
            path for path, own in known.items() if re.search(rf"(?<![^\W_]){re.escape(own)}(?![^\W_])", words)
        ]
        longest = max((len(known[path]) for path in named), default=0)
        fitting = [path for path in named if len(known[path]) == longest] or (list(known) * (len(known) == 1))
    if len(fitting) == 1:
        return Pair(name, solution, fitting[0], known[fitting[0]])
    cause = "Several problems fit" if fitting else "No readable problem fits"
    return Pair(name, solution, obstacle=f"{cause} its path, which must hold one problem's name.")
