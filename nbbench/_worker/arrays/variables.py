"""Device variables that ``constant`` has not filled. What one variant leaves there must not help another."""

import contextlib
from collections.abc import Collection, Iterator

from nbbench._backends.protocol import Memory, Module, Region
from nbbench._worker.arrays.buffer import Buffer


class DeviceVariables:
    def __init__(self, memory: Memory, names: Collection[str]) -> None:
        self._memory = memory
        self._names = names
        self._modules: set[Module] = set()
        self._variables: list[Buffer] = []

    def record(self, module: Module) -> None:
        """Keep a module's values, unless a variant has already launched one of its kernels."""
        if module not in self._modules:
            self._modules.add(module)
            for region in module.variables(self._names).values():
                variable = Buffer(self._memory, region, (region.length,), origin="variable")
                variable.checksums, variable.snapshot = variable.present_checksums(), variable.copy()
                self._variables.append(variable)

    @contextlib.contextmanager
    def as_the_set_up_left_them(self) -> Iterator[None]:
        """Return a context for one variant. Those that it does not write go back to the others afterwards."""
        left: dict[Buffer, Region] = {
            each: each.copy() for each in self._variables if each.present_checksums() != each.checksums
        }
        for variable in left:
            variable.restore()
        yield
        # Another variant may have filled a table on its first call only.
        for variable, contents in left.items():
            if variable.present_checksums() == variable.checksums:
                self._memory.copy(variable.region.address, contents.address, contents.nbytes)
