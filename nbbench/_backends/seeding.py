"""Libraries that users' set-up code may use, and that nbbench never depends on."""

import contextlib
import importlib
import re
import sys
from typing import Any

import numpy as np

SEED = 0


def seed_libraries(setup_text: str) -> Any:
    """Seed NumPy, and PyTorch if it is in use. Return PyTorch or `None`."""
    if "random" in setup_text:
        np.random.seed(SEED)
    # It must be seeded before the set-up's own import gets to use it.
    if re.search(r"\b(import|from)\s+(\w+\s*,\s*)*(torch|triton)\b", setup_text):
        with contextlib.suppress(ImportError):
            importlib.import_module("torch")
    if torch := sys.modules.get("torch"):
        torch.manual_seed(SEED)
    return torch
