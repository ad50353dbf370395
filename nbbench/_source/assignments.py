"""Read the problems of KernelBench, GPU MODE and LeetGPU, without running them."""

import ast
from collections.abc import Iterator
from pathlib import Path

from nbbench._model.assignment import Assignment
from nbbench._model.errors import InputError
from nbbench._model.program import SourceFile, place
from nbbench._source.sizes import assigned_by, sizes_in
from nbbench._system.reading import read_text

_TASK, _CHALLENGE = "task.yml", "challenge.py"
FORMATS = (
    "a Python file with Model, get_inputs and get_init_inputs (KernelBench), "
    f"a folder with {_TASK} (GPU MODE), and a {_CHALLENGE} with the class Challenge (LeetGPU)"
)
# GPU MODE's own harness, and the place of the solution.
_NOT_HELPERS = ("eval.py", "submission.py")
# For a challenge that was copied out of LeetGPU's repository.
_BARE_BASE = """
class ChallengeBase:
    def __init__(self, **attributes):
        vars(self).update(attributes)
"""


def read_problem(path: Path) -> Assignment:
    """`path` is the problem's file, or its folder."""
    if not path.exists():
        raise InputError(f"There is no problem at {path}.")
    if not (found := problem_at(path)):
        raise InputError(f"{path} is no problem of a known format. nbbench looked for {FORMATS}.")
    return found


def problem_at(path: Path) -> Assignment | None:
    if path.is_dir():
        return next(
            (problem_at(path / name) for name in (_TASK, _CHALLENGE) if (path / name).is_file()), None
        )
    if path.name == _TASK:
        return _gpu_mode(path)
    if path.suffix != ".py":
        return None
    main = SourceFile(path.name, read_text(path))
    names = set(_defined_names(_parsed(main)))
    if {"Model", "get_inputs", "get_init_inputs"} <= names:
        return Assignment("KernelBench", path.stem, main)
    return _leetgpu(path, main) if "Challenge" in names else None


def size_names(problem: Assignment) -> list[str]:
    """Name what ``-a`` can set."""
    if problem.format == "GPU MODE":
        return [name for name in problem.benchmarks[0] if name != "seed"]
    return sizes_in(_parsed(problem.main))


def _parsed(file: SourceFile) -> ast.Module:
    try:
        return ast.parse(file.text)
    except (SyntaxError, ValueError) as error:
        line, cause = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise InputError(f"{place(file.name, line)}: {cause}.") from None


def _defined_names(module: ast.Module) -> Iterator[str]:
    for statement in module.body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            yield statement.name
        yield from assigned_by(statement)


def _leetgpu(path: Path, main: SourceFile) -> Assignment:
    bases = (folder / "core" / "challenge_base.py" for folder in path.resolve().parents)
    base = next((read_text(each) for each in bases if each.is_file()), _BARE_BASE)
    return Assignment("LeetGPU", path.resolve().parent.name, main, [SourceFile("core.challenge_base", base)])


def _gpu_mode(path: Path) -> Assignment:
    # Imported late, since few runs need it.
    import yaml

    try:
        task = yaml.safe_load(read_text(path))
        sources = {each["name"]: each["source"] for each in task["files"]}
        tests, benchmarks = ([dict(each) for each in task[key]] for key in ("tests", "benchmarks"))
        main = SourceFile("reference.py", read_text(path.parent / sources.pop("reference.py")))
    except InputError:
        raise
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise InputError(
            f"{path} needs files with reference.py, tests and benchmarks, but: {cause}."
        ) from None
    if not benchmarks:
        raise InputError(f"{path} lists no benchmarks.")
    helpers = [
        SourceFile(name.removesuffix(".py"), read_text(path.parent / source))
        for name, source in sources.items()
        if name.endswith(".py") and name not in _NOT_HELPERS
    ]
    return Assignment("GPU MODE", path.resolve().parent.name, main, helpers, tests, benchmarks)
