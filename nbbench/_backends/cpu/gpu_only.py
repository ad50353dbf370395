"""The parts of CUDA that the emulator leaves out, and how to say so."""

import re

_FEATURES_BY_USE = {
    r"\bwmma\b|\bnvcuda\b|\bmma_sync\b|\bfragment<": "tensor cores (wmma)",
    r"\bcub::|\b(Block|Warp)(Reduce|Scan|Load|Store|RadixSort|Exchange|Histogram)\b": "CUB",
    r"\bthrust\b": "Thrust",
    r"\bcuda::(?!std::)|\bcuda::std::(atomic|barrier|complex|mdspan|span)|\bNV_IF_": "this part of libcu++",
    r"memcpy_async|\b__pipeline_|\b__mbarrier_|\bCUtensorMap\b": "asynchronous copies",
    r"a tile of more than 32 threads": "tiles of more than 32 threads",
    r"\b__cvta_": "addresses for inline PTX",
    r"\bthis_cluster\b|\bcluster_group\b|\b__cluster\w+": "thread block clusters",
    r"\b__nv_fp[468]": "8-, 6- and 4-bit floating-point types",
    r"\bcuda(Texture|Surface)Object_t\b|\b(tex|surf)[123]D": "textures and surfaces",
    r"\bcurand": "cuRAND",
    r"\bcu(Float|Double)?Complex\b": "cuComplex.h",
    r"<<<": "launches from inside a kernel",
    r"'__(v[a-z]+[24]|\w+_r[zud])'": "this intrinsic",
}


def needs_gpu(feature: str) -> str:
    """Say that `feature` does not run on the CPU."""
    return f"The CPU backend cannot run {feature}. This code needs a GPU."


def with_causes(errors: str) -> str:
    """Begin a compiler's errors with the features in them that only a GPU has."""
    features = [feature for use, feature in _FEATURES_BY_USE.items() if re.search(use, errors)]
    return f"{needs_gpu(' or '.join(features))}\n{errors}" if features else errors
