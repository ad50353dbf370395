"""What a benchmark has to say beside its rows."""

import re
from collections.abc import Sequence

from nbbench._model.axes import Values
from nbbench._model.job import StateResult
from nbbench._model.program import Program
from nbbench._model.schema import Device

_MOST_OUTPUT_CHARACTERS = 1 << 20


class Details:
    """The devices, the defaults used, the compiler's log and printed output. Any thread may read it."""

    def __init__(self, program: Program, setup_text: str) -> None:
        self.devices: list[Device] = []
        self.compiler = ""
        self.log = ""
        self.output = ""
        self._has_main = "main" in program.host_functions
        self._unrestored = sorted(
            program.mutable_variables - set(re.findall(r"""["':](\w+)["']""", setup_text))
        )
        self._reason = ""
        self._defaults: list[str] = []

    @property
    def header(self) -> str:
        """One line that says where the times come from."""
        if not self.devices:
            return ""
        names = [device.name for device in self.devices]
        listed = ", ".join(
            f"{names.count(name)} × " * (names.count(name) > 1) + name for name in dict.fromkeys(names)
        )
        if self.devices[0].backend == "cpu":
            return f"CPU emulation on {listed}: these times say nothing of a GPU. {self._reason}".strip()
        return f"{listed} · {self.devices[0].arch} · CUDA {self.devices[0].driver}"

    @property
    def notes(self) -> list[str]:
        """What nbbench did unasked."""
        notes = ["main and its launches are ignored."] * self._has_main
        notes += [
            f'{name} keeps its value between samples. To have it restored, call constant("{name}", ...).'
            for name in self._unrestored
        ]
        notes += [f"Defaults: {', '.join(self._defaults)}."] * bool(self._defaults)
        _, _, report = self.compiler.partition("; ")
        return notes + [f"{report[:1].upper()}{report[1:]}."] * bool(report)

    def place(self, devices: Sequence[Device], reason: str) -> None:
        """Record where a sweep runs, and why there."""
        self.devices, self._reason = list(dict.fromkeys([*self.devices, *devices])), reason

    def add(self, state: Values, device: Device, result: StateResult) -> None:
        """Take in a finished state."""
        self.place([device], self._reason)
        self._defaults = list(dict.fromkeys(self._defaults + result.notes))
        self.compiler, self.log = result.compiler or self.compiler, result.log or self.log
        if result.output and len(self.output) < _MOST_OUTPUT_CHARACTERS:
            title = ", ".join(f"{name}={value}" for name, value in state.items())
            self.output += f"[{title}]\n" * bool(title) + result.output.removesuffix("\n") + "\n"
            self.output += "[Later states' output is left out.]\n" * (
                len(self.output) >= _MOST_OUTPUT_CHARACTERS
            )
