"""``--problem``: a published problem and a solution, as the axes and the set-up of an ordinary benchmark."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from nbbench._model.assignment import REFERENCE, SOLUTION
from nbbench._model.axes import make_axis
from nbbench._model.errors import InputError, suggestion
from nbbench._model.job import PythonFacts, Setup
from nbbench._model.program import SourceFile
from nbbench._model.space import Space
from nbbench._source.assignments import read_problem, size_names
from nbbench._system.reading import read_text


@dataclass(frozen=True)
class Posed:
    """The paths are absolute. Without `python`, the solution is the benchmark's CUDA source."""

    problem: Path
    python: SourceFile | Path | None
    is_graded: bool = False

    def space(self, given: Space) -> Space:
        """Add GPU MODE's own sizes, as far as `given` has no others for them."""
        problem = read_problem(self.problem)
        names = (
            [name for name in size_names(problem) if name not in given.names] if problem.benchmarks else []
        )
        shapes = dict.fromkeys(tuple(each.get(name) for name in names) for each in problem.benchmarks)
        axes = map(make_axis, names, map(list, zip(*shapes, strict=True)))
        return replace(given, axes=(*given.axes, *axes)).with_zipped(names) if names else given

    def setup(self, space: Space, cuda: str) -> Setup:
        """Read the files afresh."""
        python = self.python
        if isinstance(python, Path):
            python = SourceFile(python.name, read_text(python))
        assignment = replace(read_problem(self.problem), solution=python, is_graded=self.is_graded)
        sizes, text = size_names(assignment), python.text if python else ""
        # A name that the problem uses elsewhere gets its value from there, whatever the axis says.
        free = {*sizes, "block", "grid", "shared"} | (_words(f"{text} {cuda}") - _words(assignment.main.text))
        for name in (each for each in space.names if each not in free and not each.startswith("_")):
            known = ", ".join(sizes) or "none"
            raise InputError(
                f"{assignment.name} assigns no size {name} that could be set (sizes: {known})."
                + suggestion(name, sizes)
            )
        facts = PythonFacts(
            frozenset(space.names),
            variants=(SOLUTION, REFERENCE),
            baseline=REFERENCE,
            uses_torch_compile="torch.compile" in text,
        )
        return Setup(
            text or assignment.name, facts=facts, digest=assignment.problem_digest, assignment=assignment
        )


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
