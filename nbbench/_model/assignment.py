"""A published problem with one solution, as texts that travel to any worker."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from nbbench._model.program import SourceFile

Format = Literal["KernelBench", "GPU MODE", "LeetGPU"]
SOLUTION, REFERENCE = "solution", "reference"
# The most that a solution's import may take, or its first call, either of which may build an extension.
BUILD_LIMIT_S = 300.0


@dataclass(frozen=True)
class Assignment:
    format: Format
    name: str
    main: SourceFile
    # The files that `main` may import, each under its module's name.
    helpers: Sequence[SourceFile] = ()
    # The arguments from which GPU MODE makes its inputs.
    tests: Sequence[Mapping[str, Any]] = ()
    benchmarks: Sequence[Mapping[str, Any]] = ()
    # Without Python, the solution is the benchmark's CUDA source.
    solution: SourceFile | None = None
    # Whether it is one of many, which are built ahead of their turns.
    is_graded: bool = field(default=False, repr=False)

    @property
    def has_extensions(self) -> bool:
        return bool(self.solution and "cpp_extension" in self.solution.text)

    @property
    def problem_digest(self) -> str:
        return hashlib.sha256(ascii(replace(self, solution=None)).encode()).hexdigest()
