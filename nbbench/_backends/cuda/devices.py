"""Describe the GPUs without creating a context."""

import ctypes
import uuid

import cupy

from nbbench._model.device import Device


def describe_gpus(driver: tuple[int, int]) -> tuple[Device, ...]:
    return tuple(_describe(index, driver) for index in range(cupy.cuda.runtime.getDeviceCount()))


def _describe(index: int, driver: tuple[int, int]) -> Device:
    properties = cupy.cuda.runtime.getDeviceProperties(index)
    attributes = cupy.cuda.Device(index).attributes
    capability = properties["major"], properties["minor"]
    clock_hz = attributes["ClockRate"] * 1e3
    float32_lanes = 64 if capability in ((6, 0), (7, 0), (7, 2), (7, 5), (8, 0)) else 128
    bandwidth = 2 * attributes["MemoryClockRate"] * 1e3 * attributes["GlobalMemoryBusWidth"] / 8
    identity = ctypes.create_string_buffer(16)
    ctypes.CDLL("libcuda.so.1").cuDeviceGetUuid_v2(identity, index)
    return Device(
        backend="cuda",
        id=index,
        name=properties["name"].decode(),
        uuid=str(uuid.UUID(bytes=identity.raw)),
        arch="sm_{}{}".format(*capability),
        driver="{}.{}".format(*driver),
        memory_bytes=properties["totalGlobalMem"],
        l2_bytes=attributes["L2CacheSize"],
        multiprocessors=attributes["MultiProcessorCount"],
        clock_hz=clock_hz,
        # Chips that share the host's memory differ in whether that clock counts both edges.
        peak_bytes_per_s=0 if attributes["Integrated"] else bandwidth,
        peak_flops_per_s=2 * float32_lanes * attributes["MultiProcessorCount"] * clock_hz,
        max_shared_bytes=attributes["MaxSharedMemoryPerBlockOptin"],
    )
