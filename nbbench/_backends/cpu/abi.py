"""The structures and limits that Python shares with the emulator's headers."""

import ctypes
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_uint, c_void_p
from enum import IntEnum

MAX_THREADS = 1024
# As on an H100, so that a launch that suits a large GPU also runs here.
MAX_SHARED_BYTES = 227 * 1024
# In a traced build, each shared variable starts at a multiple of this. A GPU allows 48 KiB, so a gap remains.
SHARED_SPACING = 64 * 1024

Index = c_uint * 3


class Cause(IntEnum):
    """Why a launch ended early."""

    NONE = 0
    ASSERTION = 1
    TRAP = 2
    SPLIT_BARRIER = 3
    DEADLOCK = 4
    NOT_IN_MASK = 5
    SHARED_OVERRUN = 6
    NEEDS_GPU = 7


class Site(ctypes.Structure):
    _fields_ = (("file", c_char_p), ("line", c_int))


class Failure(ctypes.Structure):
    _fields_ = (
        ("cause", c_int),
        ("mask", c_uint),
        ("text", c_char_p),
        ("site", Site),
        ("other_site", Site),
        ("block", Index),
        ("thread", Index),
    )


class Launch(ctypes.Structure):
    """The argument of a kernel's entry point."""

    _fields_ = (
        ("grid", Index),
        ("block", Index),
        ("shared_bytes", c_uint),
        ("reversed", c_uint),
        ("arguments", c_void_p),
        ("stack_tops", c_void_p),
        ("shared_poison", c_uint),
        ("failure", Failure),
    )


class Variable(ctypes.Structure):
    """Where a ``__constant__`` or ``__device__`` variable lies."""

    _fields_ = (("address", c_void_p), ("size", c_size_t), ("is_const", c_bool))
