"""Let a model prepare its weights in a first call, as it may in its constructor."""

import contextlib
import itertools

import torch

from nbbench._worker.arrays.reachable import ArraySearch
from nbbench._worker.posing.formats import Arguments, Call, cloned


def prime(model: Call, arguments: Arguments, others: Arguments) -> None:
    """What the first call changes stays. What the same call changes again is state, and is put back."""
    held = [tensor for _, tensor in tensors_held_by(model)]
    first = cloned(held)
    _call(model, arguments)
    prepared = cloned(held)
    _call(model, arguments)
    are_state = [not each.equal(before) for each, before in zip(held, prepared, strict=True)]
    # An output that it uses again must not start with the answer.
    _call(model, others)
    with torch.inference_mode():  # Only here can every kind of tensor be written.
        for tensor, at_first in itertools.compress(zip(held, first, strict=True), are_state):
            tensor.copy_(at_first)


def tensors_held_by(model: Call) -> list[tuple[str, torch.Tensor]]:
    found = ArraySearch().arrays_in([("", model)])
    return [(name, view.array.detach()) for name, view in found if isinstance(view.array, torch.Tensor)]


def _call(model: Call, arguments: Arguments) -> None:
    # A fault of its own will show in the checks.
    with contextlib.suppress(Exception), torch.no_grad():
        model(*cloned(arguments))
