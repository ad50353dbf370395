"""Let a model prepare its weights in a first call, as it may in its constructor."""

import contextlib

import torch
from torch.utils._pytree import tree_map_only

from nbbench._worker.arrays.reachable import arrays_of
from nbbench._worker.posing.formats import Arguments, Call, cloned, tensors_in


def prime(model: Call, arguments: Arguments) -> None:
    """What the first call changes stays. What the second changes too is state, and is put back."""
    held = [each.detach() for each in tensors_in([view.array for view in arrays_of(model)])]
    first = cloned(held)
    _call(model, arguments)
    prepared = cloned(held)
    _call(model, arguments)
    for tensor, at_first, after_one in zip(held, first, prepared, strict=True):
        if not tensor.equal(after_one):
            tensor.copy_(at_first)


def other_values(arguments: Arguments) -> Arguments:
    """Return valid inputs on which a model would give another answer, and so cannot keep the right one."""

    def other(tensor: torch.Tensor) -> torch.Tensor:
        moved = torch.empty_like(tensor).copy_(tensor.roll(1))
        return moved.div_(2) if moved.is_floating_point() else moved

    return list(tree_map_only(torch.Tensor, other, arguments))


def _call(model: Call, arguments: Arguments) -> None:
    # A fault of its own will show in the checks.
    with contextlib.suppress(Exception), torch.no_grad():
        model(*cloned(arguments))
