"""Record one untimed call of a variant. On the CPU, the record holds the cell's own launches."""

import hashlib
import struct
from collections.abc import Sequence
from time import perf_counter
from typing import Any

from nbbench._backends.protocol import Action
from nbbench._model.record import Code, Operation
from nbbench._worker.launch.binding import BoundLaunch
from nbbench._worker.plan import Plan, Variant

# Addresses lie in this range, and few numbers do.
LIKELY_ADDRESSES = range(1 << 40, 1 << 48)
_WORD = struct.Struct("P")


def record_call(plan: Plan, variant: Variant, run: Action | None = None, **wishes: bool) -> list[Operation]:
    """Record `run`, which is by default the variant, or raise `NoRecord`. `wishes` are for the `Recorder`."""
    plan.announce(variant, plan.hang_timeout + 10 * variant.duration)
    run = run or variant.timed.run
    if recorder := plan.backend.recorder:
        names = {each.kernel.compiled.symbol: name for name, each in variant.launches.items()}
        recorded = recorder.record(run, variant.timed.operations, **wishes)
        return [each._replace(name=names.get(each.symbol, each.name)) for each in recorded]
    record: list[Operation] = []

    def watch(bound: BoundLaunch) -> None:
        start = perf_counter()
        bound.run()
        record.append(operation_of(bound, perf_counter() - start)._replace(start=start))

    plan.launch_watcher = watch
    try:
        run()
    finally:
        plan.launch_watcher = None
    return [each._replace(start=each.start - record[0].start) for each in record]


def operation_of(bound: BoundLaunch, time: float) -> Operation:
    compiled, (grid, block, shared, *_) = bound.kernel.compiled, bound.geometry
    return Operation(
        name=bound.kernel.expression,
        kind="kernel",
        start=0.0,
        time=time,
        grid=grid,
        block=block,
        registers=compiled.registers,
        shared_bytes=compiled.shared_bytes + shared,
        symbol=compiled.symbol,
        code=Code(compiled.code, tuple(data for _, _, data in bound.values), compiled.local_bytes),
    )


def digest_of(plan: Plan, record: Sequence[Operation]) -> str:
    """Hash all that an inspected call launched, wherever its arrays lay. Return nothing if unsure."""
    places = {buffer: place for place, buffer in enumerate(plan.buffers)}

    def without_address(word: int) -> Any:
        if word not in LIKELY_ADDRESSES:
            return word
        if buffer := plan.buffers.at(word):
            return places[buffer], word - buffer.region.address
        return word if word % plan.buffers.memory.alignment else "a new array"

    def without_addresses(data: bytes) -> list[Any]:
        whole = len(data) - len(data) % _WORD.size
        return [*(without_address(word) for (word,) in _WORD.iter_unpack(data[:whole])), data[whole:]]

    parts: list[Any] = []
    for each in record:
        parts.append((each.name, each.grid, each.block, each.shared_bytes, each.size))
        if each.kind == "kernel":
            if not (each.code and each.code.digest) or each.code.arguments is None:
                return ""
            parts.append((each.code.digest, *map(without_addresses, each.code.arguments)))
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16] if parts else ""
