"""What a benchmark has to say beside its rows."""

from collections import Counter
from collections.abc import Iterator, Sequence

from nbbench._benchmark.definition import Revision
from nbbench._model.device import EMULATION_WARNING, Device
from nbbench._model.job import StateResult
from nbbench._model.notes import Note


class Details:
    """The devices, the compiler and the notes.

    Any thread may read it, since each attribute is replaced and never changed in place.
    """

    def __init__(self, revision: Revision) -> None:
        self.devices: list[Device] = []
        self.compiler = ""
        # Along these axes, unchecked outputs differ and no majority agrees.
        self.undecided_axes: list[str] = []
        self._notes = [
            *_source_notes(revision),
            *(Note("copy", text) for text in revision.surroundings.notes),
        ]
        self._settings: list[str] = []
        self._reason = ""
        self._compiler_note = ""
        self._defaults: list[Note] = []

    @property
    def header(self) -> str:
        """One line that says where the times come from."""
        if self.devices and self.devices[0].backend == "cpu":
            return f"{self.hardware} · {EMULATION_WARNING}. {self._reason}".strip()
        return self.hardware

    @property
    def hardware(self) -> str:
        """The devices, with a GPU's architecture and driver."""
        devices = self.devices
        if not devices:
            return ""
        counts = Counter(device.name for device in devices)
        listed = ", ".join(f"{count} × {name}" if count > 1 else name for name, count in counts.items())
        if devices[0].backend == "cpu":
            return listed
        return f"{listed} · {devices[0].arch} · CUDA {devices[0].driver}"

    @property
    def notes(self) -> list[Note]:
        """What nbbench did unasked, and what it could not check."""
        axes, defaults = (
            " and with ".join(self.undecided_axes),
            ", ".join(each.text for each in self._defaults),
        )
        undecided = f"The results change with {axes}, and no majority agrees. To check them, add expect(...)."
        texts = {
            "no-majority": axes and undecided,
            "settings": self._settings and f"Settings: {', '.join(self._settings)}.",
            "defaults": defaults and f"Defaults: {defaults}.",
            "compiler": self._compiler_note,
        }
        return [*self._notes, *(Note(kind, str(text)) for kind, text in texts.items() if text)]

    def place(self, devices: Sequence[Device], reason: str) -> None:
        self.devices, self._reason = list(dict.fromkeys([*self.devices, *devices])), reason

    def add(self, device: Device, result: StateResult) -> None:
        self.place([device], self._reason)
        self._defaults = list(dict.fromkeys(self._defaults + result.defaults))
        self._notes = list(dict.fromkeys(self._notes + result.notes))
        settings = [f"{name} = {value!r}" for name, value in result.settings.items()]
        self._settings = list(dict.fromkeys(self._settings + settings))
        self.compiler = result.compiler or self.compiler
        self._compiler_note = result.compiler_note or self._compiler_note


def _source_notes(revision: Revision) -> Iterator[Note]:
    program = revision.program
    if "main" in program.host_functions:
        yield Note("ignored", "main and its launches are ignored.")
    if not program.has_host_code:
        yield from (Note("ignored", program.remedy_for_missing(name)) for name in sorted(program.c_functions))
    for name in sorted(program.unmarked_kernels - {"main"}):
        yield Note("ignored", f"{name} reads a thread's index, but is ignored, since it is not __global__.")
    # The name may reach constant() through a variable, so any string counts.
    named = {text.rpartition("::")[2] for text in revision.setup.facts.strings}
    for name in sorted(program.mutable_variables - named):
        remedy = f'To have it restored, call constant("{name}", ...).'
        yield Note("unrestored", f"{name} keeps its value between samples. {remedy}")
    for name in sorted(program.static_locals):
        yield Note("unrestored", f"{name} is static, so it keeps its value between samples.")
