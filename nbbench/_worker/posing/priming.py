"""Let a model prepare its weights in a first call, as it may in its constructor."""

import contextlib
import itertools

import torch
from torch.utils._pytree import tree_map_only

from nbbench._worker.arrays.reachable import arrays_of
from nbbench._worker.posing.formats import Arguments, Call, cloned, tensors_in


def prime(model: Call, arguments: Arguments, may_see_them: bool) -> None:
    """What the first call changes stays. What the same call changes again is state, and is put back."""
    held = [each.detach() for each in tensors_in([view.array for view in arrays_of(model)])]
    first, arguments = cloned(held), arguments if may_see_them else _other_values(arguments)
    _call(model, arguments)
    prepared = cloned(held)
    _call(model, arguments)
    are_state = [not each.equal(before) for each, before in zip(held, prepared, strict=True)]
    # An output that it uses again must not start with the answer.
    _call(model, _other_values(arguments))
    with torch.inference_mode():  # Only here can every kind of tensor be written.
        for tensor, at_first in itertools.compress(zip(held, first, strict=True), are_state):
            tensor.copy_(at_first)


def _other_values(arguments: Arguments) -> Arguments:
    """Return valid inputs on which a model gives another answer."""

    def other(tensor: torch.Tensor) -> torch.Tensor:
        moved = torch.empty_like(tensor).copy_(tensor.roll(1))
        return moved.div_(2) if moved.is_floating_point() else moved

    return list(tree_map_only(torch.Tensor, other, arguments))


def _call(model: Call, arguments: Arguments) -> None:
    # A fault of its own will show in the checks.
    with contextlib.suppress(Exception), torch.no_grad():
        model(*cloned(arguments))
