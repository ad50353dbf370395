"""Kernels and launches, as the set-up code sees them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from nbbench._model.errors import InputError, suggestion
from nbbench._model.program import KernelSource, Program, python_name
from nbbench._worker.launch.binding import Request

Launcher = Callable[[Request, Sequence[Any], Mapping[str, Any]], None]


@dataclass
class Stopwatch:
    seconds: float = 0.0


# The time that nbbench has spent on shaping and binding launches, which no program of the user's would.
binding_time = Stopwatch()


@dataclass(frozen=True, repr=False)
class Kernel:
    """A kernel of the cell. ``kernel[grid, block]`` or ``kernel[grid, block, shared]`` sets its shape.

    Calling it launches it. Arguments go by position or keyword, and those left out bind by name.
    """

    _request: Request
    _launch: Launcher

    def __getitem__(self, shape: Any) -> "Kernel":
        if not isinstance(shape, tuple) or len(shape) not in (2, 3):
            raise InputError(f"Write {self._request.source.name}[grid, block] or [grid, block, shared].")
        return self._with(shape=shape)

    def __call__(self, *positional: Any, **keywords: Any) -> None:
        self._launch(self._request, positional, keywords)

    def __repr__(self) -> str:
        return f"<kernel {self._request.source.signature}>"

    def template(self, *positional: Any, **keywords: Any) -> "Kernel":
        """Return this kernel with some template arguments fixed."""
        source = self._request.source
        names = [python_name(parameter.name) for parameter in source.template_parameters or ()]
        unknown = [name for name in keywords if name not in names]
        if unknown or len(positional) > len(names):
            known = f"the template parameters {', '.join(names)}" if names else "no template parameters"
            raise InputError(f"{source.name} ({source.place}) has {known}, but got {unknown or positional}.")
        given = dict(zip(names, positional, strict=False)) | keywords
        return self._with(template_arguments={**self._request.template_arguments, **given})

    def cooperative(self) -> "Kernel":
        """Return this kernel for a cooperative launch. One that uses ``this_grid`` gets that anyway."""
        return self._with(cooperative=True)

    def cluster(self, x: int, y: int = 1, z: int = 1) -> "Kernel":
        """Return this kernel for a launch in clusters of so many blocks."""
        return self._with(cluster=(x, y, z))

    def _with(self, **changes: Any) -> "Kernel":
        start = perf_counter()
        kernel = Kernel(self._request._replace(**changes), self._launch)
        binding_time.seconds += perf_counter() - start
        return kernel


def request_of(kernel: Kernel) -> Request:
    """Return the launch that `kernel` stands for. Users' code has no need of this."""
    return kernel._request  # noqa: SLF001


def by_python_name(kernels: "Kernels") -> dict[str, Kernel]:
    """Return those that Python can name. A method of `Kernels` would hide a kernel of its name."""
    return {python_name(name): kernels[name] for name in kernels if name.isidentifier()}


class Kernels:
    """A source's kernels: ``kernels.saxpy``, or ``kernels["space::saxpy"]``."""

    def __init__(self, sources: Sequence[KernelSource], launch: Launcher, program: Program) -> None:
        self._program = program
        self._sources = sources
        self._launch = launch

    def __getitem__(self, name: str) -> Kernel:
        found = [each for each in self._sources if each.qualified_name == name]
        found = found or [each for each in self._sources if name in (each.name, python_name(each.name))]
        if not found:
            known = ", ".join(self) or "none"
            raise InputError(
                self._program.remedy_for_missing(name)
                or f"There is no kernel {name} (kernels: {known}).{suggestion(name, self)}"
            )
        if len(found) > 1:
            places = " and ".join(each.place for each in found)
            raise InputError(f"Several kernels are called {name} ({places}). Give each a name of its own.")
        return Kernel(Request(found[0]), self._launch)

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("__"):
            raise AttributeError(name)
        kernel = vars(self)[name] = self[name]
        return kernel

    def __iter__(self) -> Iterator[str]:
        """Yield the names: plain ones, unless two namespaces share one."""
        names = [each.name for each in self._sources]
        unique = (each.name if names.count(each.name) == 1 else each.qualified_name for each in self._sources)
        return iter(dict.fromkeys(unique))
