// Stands in for CUDA's half-precision header.
#pragma once

#define NBBENCH_ONE __half
#define NBBENCH_TWO __half2
#define NBBENCH_RAW_ONE __half_raw
#define NBBENCH_RAW_TWO __half2_raw
#define NBBENCH_FRACTION_BITS 10
#define NBBENCH_NAME(before, after) before##half##after
#include "nbbench_float16.h"

using half = __half;
using half2 = __half2;

NBBENCH_CONVERSIONS(half, half)
inline half2 __half2half2(half a) { return {a, a}; }

#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
