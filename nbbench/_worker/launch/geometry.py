"""Check a launch's shape against the limits that all CUDA devices share."""

import math
import numbers
from typing import Any

import numpy as np

from nbbench._model.errors import LaunchError
from nbbench._model.geometry import Dim3, Geometry
from nbbench._model.text import shorten

_MOST_THREADS = 1024
_LIMITS = {"grid": (2**31 - 1, 65535, 65535), "block": (1024, 1024, 64), "cluster": (8, 8, 8)}


def checked_geometry(grid: Any, block: Any, shared: Any, cooperative: bool, cluster: Any) -> Geometry:
    """Return the geometry, or raise a `LaunchError` that names the limit or the value."""
    block = dimensions("block", block)
    if math.prod(block) > _MOST_THREADS:
        raise LaunchError(
            f"block = {block} has {math.prod(block)} threads, but the limit is {_MOST_THREADS}."
        )
    grid = dimensions("grid", grid)
    if not _is_whole(shared) or not 0 <= shared < 2**31:
        raise LaunchError(f"shared = {shorten(repr(shared))}, but it must be a whole number of bytes.")
    if cluster is not None:
        cluster = dimensions("cluster", cluster)
        if any(blocks % together for blocks, together in zip(grid, cluster, strict=True)):
            raise LaunchError(f"grid = {grid} is not a multiple of the cluster, {cluster}.")
    return Geometry(grid, block, int(shared), cooperative, cluster)


def dimensions(name: str, value: Any) -> Dim3:
    """Return a grid, a block or a cluster as three checked integers."""
    extents = list(value) if isinstance(value, tuple | list) or np.ndim(value) == 1 else [value]
    if not (1 <= len(extents) <= 3 and all(map(_is_whole, extents))):
        message = f"{name} = {shorten(str(value))}, but it must be one to three whole numbers."
        if any(isinstance(extent, float) for extent in extents):
            message += " Use cdiv(a, b) to round up."
        raise LaunchError(message)
    for extent, axis, limit in zip(extents, "xyz", _LIMITS[name], strict=False):
        if not 1 <= extent <= limit:
            raise LaunchError(f"{name} = {value}, but its {axis} extent must be from 1 to {limit}.")
    x, y, z = (*map(int, extents), 1, 1)[:3]
    return x, y, z


def _is_whole(value: Any) -> bool:
    return isinstance(value, int) or (isinstance(value, numbers.Real) and float(value).is_integer())
