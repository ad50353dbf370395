"""Callbacks around a sweep."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from nbbench._model.device import Device
from nbbench._model.errors import InputError

if TYPE_CHECKING:
    from nbbench._benchmark.benchmark import Benchmark


class Hooks:
    """Subclass this and override any method to follow sweeps.

    Pass an instance to ``Benchmark(hooks=[...])``, or to `add_hooks` for every benchmark.
    The methods run one at a time, but not on the main thread. An exception in one becomes a
    warning, and the sweep goes on. A hook may run another benchmark, but not the one that called it.
    """

    def sweep_started(self, benchmark: "Benchmark", states: int) -> None:
        """Run before the first of `states` states is measured."""

    def row_finished(self, benchmark: "Benchmark", row: Mapping[str, Any]) -> None:
        """Run for each new row, which maps the DataFrame's columns to values."""

    def sweep_ended(self, benchmark: "Benchmark", interrupted: bool) -> None:
        """Run after the last row, also when the sweep failed or was interrupted."""

    def worker_started(self, device: Device) -> None:
        """Run inside each worker process, on a copy of this object, before its first state.

        An exception here ends the sweep, since what follows may depend on this set-up.
        """


global_hooks: list[Hooks] = []


def checked_hooks(hooks: Any) -> Hooks:
    """Return `hooks` if it is a `Hooks` object."""
    if not isinstance(hooks, Hooks):
        raise InputError(f"Hooks must be an instance of a subclass of nbbench.Hooks, but got {hooks!r}.")
    return hooks


def add_hooks(hooks: Hooks) -> None:
    """Call `hooks` in every later sweep of every benchmark."""
    if checked_hooks(hooks) not in global_hooks:
        global_hooks.append(hooks)


def remove_hooks(hooks: Hooks) -> None:
    """Undo `add_hooks`."""
    if hooks in global_hooks:
        global_hooks.remove(hooks)
