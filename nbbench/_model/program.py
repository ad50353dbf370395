"""Source that is ready for a compiler, as a self-contained value."""

import keyword
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nbbench._model.axes import is_integer
from nbbench._model.ctype import ctype
from nbbench._model.errors import InputError

CELL = "cell"
# What Python, and so Triton, takes for the file of a cell's Python part.
PART_FILE = "<Python part>"
# Names a spare copy of a macro axis, since NVRTC has no #pragma push_macro.
AXIS_PREFIX = "NBBENCH_AXIS_"
Macros = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class SourceFile:
    """A text as the user wrote it, and the number of its first line."""

    name: str
    text: str
    first_line: int = 1
    # Where it was read from, if it is a file. The same text elsewhere is the same source.
    path: str = field(default="", compare=False, repr=False)

    @property
    def padded(self) -> str:
        """The text, with each line at its number."""
        return "\n" * (self.first_line - 1) + self.text + "\n"

    @property
    def compiler_name(self) -> str:
        """The name as a ``#line`` directive can spell it."""
        return re.sub(r'[^ -~]|["\\]', "_", self.name)

    def line(self, number: int) -> str:
        """Return one line, or nothing if there is no such line."""
        lines = self.text.split("\n")
        index = number - self.first_line
        return lines[index] if 0 <= index < len(lines) else ""


def place(file_name: str, line: int) -> str:
    """Name a line as messages do."""
    return f"line {line}" if file_name == CELL else f"{file_name}, line {line}"


@dataclass(frozen=True)
class Parameter:
    """A kernel parameter or a template parameter. An unnamed one has an empty name."""

    name: str
    text: str
    default: str | None = None
    is_type: bool = False

    @property
    def points_to_const(self) -> bool:
        """Whether ``const`` stands before the first ``*`` or ``[``."""
        return bool(re.match(r"[^*\[<]*\bconst\b[^*\[]*[*\[]", self.text))


@dataclass(frozen=True)
class KernelSource:
    """One ``__global__`` function, or one launcher."""

    name: str
    qualified_name: str
    place: str
    parameters: tuple[Parameter, ...]
    template_parameters: tuple[Parameter, ...] | None
    in_header: bool
    uses_y_or_z: bool
    uses_dynamic_shared: bool
    uses_grid_sync: bool
    uses_active_mask: bool
    casts_to_vectors: bool
    # Whether its own body, or a macro that it uses, has a ``return``.
    may_return: bool
    # Whether it is a host function instead, which launches kernels by itself.
    is_launcher: bool
    # For a kernel under #if: a symbol that the binary holds if the preprocessor kept the kernel.
    marker: str | None

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(parameter.text for parameter in self.parameters)})"

    def expression(self, arguments: Mapping[str, Any]) -> str:
        """Return the C++ name of the specialisation for these template arguments."""
        if self.template_parameters is None:
            return self.qualified_name
        texts: dict[str, str] = {}
        for index, parameter in enumerate(self.template_parameters):
            if parameter.name in arguments:
                texts[parameter.name] = self._argument(parameter, arguments[parameter.name])
            elif parameter.default is None:
                name = parameter.name or ("T" if parameter.is_type else "N")
                first = (
                    "Add" if parameter.name else f"Give it a name, as in {parameter.text} {name}. Then add"
                )
                raise InputError(
                    f"{self.name} ({self.place}): nothing binds the template parameter {parameter.text}. "
                    f"{first} -a {name}=[...], or assign {name} in the Python part."
                )
            elif any(later.name in arguments for later in self.template_parameters[index:]):
                default = re.sub(r"\w+", lambda word: texts.get(word[0], word[0]), parameter.default)
                texts[parameter.name or str(index)] = default if parameter.is_type else f"({default})"
        return f"{self.qualified_name}<{', '.join(texts.values())}>"

    def _argument(self, parameter: Parameter, value: Any) -> str:
        where = f"{self.name}, template parameter {parameter.name} ({self.place})"
        if isinstance(value, str):
            return value
        if parameter.is_type:
            try:
                return ctype(value).name
            except InputError:
                raise InputError(f"{where}: needs a type, but got {value!r}.") from None
        if isinstance(value, bool | np.bool_) or is_integer(value):
            return cpp_literal(value)
        raise InputError(f"{where}: needs an integer or a boolean, but got {value!r}.")


def timed_by_default(kernels: Sequence[KernelSource]) -> list[KernelSource]:
    """Choose the variants of a set-up that declares none. Launchers stand for their kernels."""
    own = [each for each in kernels if not each.in_header] or list(kernels)
    return [each for each in own if each.is_launcher] or own


def python_name(name: str) -> str:
    """Return the name that Python code uses for a C parameter."""
    return name + "_" if keyword.iskeyword(name) else name


def cpp_literal(value: Any) -> str:
    """Spell an axis value in C++."""
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)


@dataclass(frozen=True)
class Program:
    """Device code with its headers, and what is known about it without compiling."""

    files: tuple[SourceFile, ...] = ()
    # By the name that the compiler sees. The main file comes first.
    device_code: Mapping[str, str] = field(default_factory=dict)
    kernels: tuple[KernelSource, ...] = ()
    flags: tuple[str, ...] = ()
    words: frozenset[str] = frozenset()
    # Under nvcc, nothing is blanked, and `kernels` has the ``extern "C"`` host functions too.
    has_host_code: bool = False
    host_functions: frozenset[str] = frozenset()
    c_functions: frozenset[str] = frozenset()
    # Of those, the ones that read a thread's index.
    unmarked_kernels: frozenset[str] = frozenset()
    missing_headers: tuple[str, ...] = ()
    device_variables: frozenset[str] = frozenset()
    # The device variables that a kernel could write to.
    mutable_variables: frozenset[str] = frozenset()
    # Likewise the static variables inside its functions, which nothing else can reach.
    static_locals: frozenset[str] = frozenset()
    # What the device code declares outside namespaces, which a prelude must leave alone.
    global_names: frozenset[str] = frozenset()
    axis_macros: tuple[str, ...] = ()
    unclosed_brackets: tuple[str, ...] = ()

    @property
    def headers(self) -> dict[str, str]:
        """The included files' device code."""
        return dict(list(self.device_code.items())[1:])

    def remedy_for_missing(self, name: str) -> str:
        """Say how to make a host function callable from Python, or nothing if there is none by that name."""
        steps = ['declare it extern "C"'] if name not in self.c_functions else []
        steps += [] if self.has_host_code else ["add --compiler nvcc"]
        if name in self.host_functions and steps:
            return f"{name} is host code. To call it, {' and '.join(steps)}."
        return ""

    @property
    def remedy_for_no_kernel(self) -> str:
        """Say how to call one of its host functions, if it has any."""
        return self.remedy_for_missing(min(self.c_functions or self.host_functions - {"main"}, default=""))

    def file_at(self, path: str) -> str:
        """Return the name of the file that a tool calls `path`. A library's header goes by its last part."""
        if path.endswith(PART_FILE):
            return CELL
        own = (file for file in self.files if f"/{path}".endswith("/" + file.compiler_name.lstrip("./")))
        return next((file.name for file in own), path.rpartition("/")[2])

    def line(self, file_name: str, number: int) -> str:
        """Return a line of one of its files, or nothing."""
        return max((file.line(number) for file in self.files if file.name == file_name), key=len, default="")

    def text(self, macros: Macros) -> str:
        """Return the main file's device code below the macros' definitions."""
        definitions = "".join(
            f"#define {name} {value}\n#define {AXIS_PREFIX}{name} {value}\n" for name, value in macros
        )
        return definitions + next(iter(self.device_code.values()), "") + "\n"
