"""See each launch's code and arguments, through CUPTI's callbacks. They slow the host."""

import contextlib
import ctypes
import math
import struct
import threading
import zlib
from collections.abc import Iterator
from ctypes import CFUNCTYPE, byref, c_int, c_size_t, c_void_p

from nbbench._backends.cuda.cupti.library import cupti
from nbbench._model.record import Code

_DRIVER, _RESOURCE = 1, 3
# It follows each launch, also of code that was loaded before CUPTI was.
_MODULE_PROFILED = 8
_CALL = struct.Struct("I12xQ40xI")
_RESOURCE_DATA, _MODULE = struct.Struct("16xQ"), struct.Struct("I4x2Q")
# For cuLaunchKernel, cuLaunchCooperativeKernel and cuLaunchKernelEx, each in two forms: where their
# parameters have the function, and the pointers to its arguments.
_PLAIN, _EXTENDED = struct.Struct("Q40xQ"), struct.Struct("8x2Q")
_LAUNCHES = {307: _PLAIN, 442: _PLAIN, 477: _PLAIN, 478: _PLAIN, 652: _EXTENDED, 653: _EXTENDED}
_LOCAL_BYTES = 3


class Inspector:
    """A process needs only one, and must keep it."""

    def __init__(self, device_id: int) -> None:
        self._libcuda, self._device_id = ctypes.CDLL("libcuda.so.1"), device_id
        self._callback = CFUNCTYPE(None, c_void_p, c_int, c_int, c_void_p)(self._notice)
        self._digests: dict[int, str] = {}
        self._images: dict[int, bytes] | None = None
        self._codes: dict[int, Code] = {}
        self._latest: dict[int, int] = {}

    @contextlib.contextmanager
    def inspecting(self, keeps_images: bool) -> Iterator[dict[int, Code]]:
        """Yield a table by the launches' correlation numbers.

        A process has room for one subscriber, so it stays empty once PyTorch's profiler has run.
        """
        subscriber, codes = c_void_p(), dict[int, Code]()
        if cupti().cuptiSubscribe(byref(subscriber), self._callback, None):
            yield codes
            return
        self._codes, self._images = codes, {} if keeps_images else None
        try:
            for domain, event in (_RESOURCE, _MODULE_PROFILED), *((_DRIVER, each) for each in _LAUNCHES):
                cupti().cuptiEnableCallback(1, subscriber, domain, event)
            yield codes
        finally:
            cupti().cuptiUnsubscribe(subscriber)
            self._codes, self._images, self._latest = {}, None, {}

    def _notice(self, user_data: int, domain: int, event: int, data: int) -> None:
        if domain == _RESOURCE:
            self._notice_module(*_fields(_MODULE, *_fields(_RESOURCE_DATA, data)))
            return
        is_exit, parameters, correlation = _fields(_CALL, data)
        if not is_exit:
            function, pointers = _fields(_LAUNCHES[event], parameters)
            self._codes[correlation] = Code(
                "", self._arguments(function, pointers), self._local_bytes(function)
            )
            self._latest[threading.get_ident()] = correlation

    def _notice_module(self, module: int, size: int, address: int) -> None:
        # A graph's launches come without a call of their own.
        if (correlation := self._latest.pop(threading.get_ident(), None)) is None or not address:
            return
        contents = (ctypes.c_char * size).from_address(address)
        if module not in self._digests:
            self._digests[module] = f"{size:x}-{zlib.crc32(contents):x}"
        if self._images is not None and module not in self._images:
            self._images[module] = bytes(contents)
        image = self._images[module] if self._images else b""
        self._codes[correlation] = self._codes[correlation]._replace(
            digest=self._digests[module], image=image
        )

    def _arguments(self, function: int, pointers: int) -> tuple[bytes, ...] | None:
        """The handle is that of a function or of a kernel. Both questions came with CUDA 12.4."""
        if not (pointers and hasattr(self._libcuda, "cuFuncGetParamInfo")):
            return None
        offset, size, found = c_size_t(), c_size_t(), list[bytes]()
        for ask in self._libcuda.cuFuncGetParamInfo, self._libcuda.cuKernelGetParamInfo:
            while not ask(c_void_p(function), c_size_t(len(found)), byref(offset), byref(size)):
                pointer = c_void_p.from_address(pointers + len(found) * ctypes.sizeof(c_void_p))
                found.append(ctypes.string_at(pointer, size.value))
            if found:
                return tuple(found)
        return None

    def _local_bytes(self, function: int) -> float:
        value = c_int()
        question = byref(value), _LOCAL_BYTES, c_void_p(function)
        libcuda = self._libcuda
        if libcuda.cuFuncGetAttribute(*question) and libcuda.cuKernelGetAttribute(*question, self._device_id):
            return math.nan
        return value.value


def _fields(layout: struct.Struct, address: int) -> tuple[int, ...]:
    return layout.unpack(ctypes.string_at(address, layout.size))
