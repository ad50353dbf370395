"""The structures that Python shares with ``runtime/records.h``."""

import ctypes
from ctypes import c_char_p, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from enum import IntEnum

_MOST_FAULTS = 16
_MOST_SITES = 4096


class Space(IntEnum):
    """What lies at an address."""

    IGNORED = 0
    GLOBAL = 1
    READ_ONLY = 2
    VARIABLE = 3
    SHARED = 4
    MARGIN = 5


class Problem(IntEnum):
    """What is wrong with an access."""

    OVERRUN = 0
    WILD = 1
    MISALIGNED = 2
    MISALIGNED_STRUCT = 3
    RACE = 4
    LOST_UPDATE = 5
    VOLATILE_UPDATE = 6
    UNSURE_ALIGNMENT = 7
    SWAP_WITHOUT_RETRY = 8
    SKIPPED_BARRIER = 9


class Range(ctypes.Structure):
    """Addresses up to the start of the next range."""

    _fields_ = (("start", c_uint64), ("space", c_uint32), ("alignment", c_uint32))


class Actor(ctypes.Structure):
    """Who made an access, and where in the code."""

    _fields_ = (
        ("block", c_uint64),
        *((name, c_uint32) for name in ("thread", "site", "is_write", "is_atomic")),
    )


class Fault(ctypes.Structure):
    """A bad access, and for a race the one before it."""

    _fields_ = (
        ("problem", c_uint32),
        ("size", c_uint32),
        ("address", c_uint64),
        ("actor", Actor),
        ("other", Actor),
        ("barrier_file", c_char_p),
        ("barrier_line", c_uint32),
    )


class Event(ctypes.Structure):
    _fields_ = (
        ("address", c_uint64),
        *((name, c_uint32) for name in ("site", "block", "barriers", "meetings")),
        ("thread", c_uint16),
        *((name, c_uint8) for name in ("size", "is_write", "is_atomic", "is_shared")),
    )


class Report(ctypes.Structure):
    """What the child has found."""

    _fields_ = (
        *((name, c_uint32) for name in ("fault_count", "event_count", "blocks_finished", "blocks_recorded")),
        ("is_probing", c_uint32),
        ("probe", Fault),
        ("faults", Fault * _MOST_FAULTS),
        # Pairs of a site and the number of its accesses.
        ("sites", c_uint32 * 2 * _MOST_SITES),
    )


class Request(ctypes.Structure):
    """What to trace, and how much of it."""

    _fields_ = (
        ("ranges", c_void_p),
        ("first_blocks", c_void_p),
        *((name, c_uint64) for name in ("range_count", "first_block_count", "block_count", "library")),
        ("enough", c_uint64),
        ("limit", c_uint64),
        ("events", c_void_p),
        ("most_events", c_uint64),
        ("enough_events", c_uint64),
        ("most_visits", c_uint64),
        ("report", c_void_p),
    )
