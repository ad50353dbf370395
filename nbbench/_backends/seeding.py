"""Seed the libraries that users' set-up code may use. nbbench never depends on PyTorch."""

import contextlib
import importlib
import random
import sys
from collections.abc import Set
from typing import Any

import numpy as np


def loaded_torch() -> Any:
    """Return PyTorch if the user's code has imported it, and else `None`."""
    return sys.modules.get("torch")


def import_torch_if_named(imports: Set[str]) -> None:
    """Import PyTorch ahead of a set-up that will, so that it can be seeded first."""
    if any(name.partition(".")[0] in ("torch", "triton") for name in imports):
        with contextlib.suppress(ImportError):
            importlib.import_module("torch")


def seed_libraries(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if torch := loaded_torch():
        torch.manual_seed(seed)
