"""Driver calls on the whole context, which CuPy does not wrap."""

import ctypes
from ctypes import byref, c_void_p

from cupy.cuda import driver

_libcuda = ctypes.CDLL("libcuda.so.1")
_ACCESS_POLICY_WINDOW = 1


class Context:
    def __init__(self) -> None:
        self._handle = c_void_p()
        _check(_libcuda.cuCtxGetCurrent(byref(self._handle)))
        # They came with CUDA 12.5.
        self.has_events = hasattr(_libcuda, "cuCtxRecordEvent")

    def unpin_l2(self) -> None:
        """Let lines that were loaded with ``evict_last`` be flushed. No kernel may be running."""
        # A card before Ampere pins nothing, and may refuse the call.
        _libcuda.cuCtxResetPersistingL2Cache()

    def pins_by_window(self, stream: int) -> bool:
        """Tell whether a stream has been told to keep some addresses in L2, whichever kernel loads them."""
        value = (ctypes.c_size_t * 8)()
        _libcuda.cuStreamGetAttribute(c_void_p(stream), _ACCESS_POLICY_WINDOW, value)
        return value[1] > 0  # The window's size follows its address.

    def wait_for(self, event: int) -> None:
        """Make later work on every stream wait for `event`."""
        _check(_libcuda.cuCtxWaitEvent(self._handle, c_void_p(event)))

    def record(self, event: int) -> None:
        """Record `event` once the work so far on every stream is done."""
        _check(_libcuda.cuCtxRecordEvent(self._handle, c_void_p(event)))


def _check(status: int) -> None:
    if status:
        raise driver.CUDADriverError(status)
