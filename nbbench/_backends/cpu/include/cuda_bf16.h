// Stands in for CUDA's bfloat16 header, which brings half precision along.
#pragma once

#include "cuda_fp16.h"

#define NBBENCH_ONE __nv_bfloat16
#define NBBENCH_TWO __nv_bfloat162
#define NBBENCH_RAW_ONE __nv_bfloat16_raw
#define NBBENCH_RAW_TWO __nv_bfloat162_raw
#define NBBENCH_FRACTION_BITS 7
#define NBBENCH_NAME(before, after) before##bfloat16##after
#include "nbbench_float16.h"

using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

NBBENCH_CONVERSIONS(bfloat16, nv_bfloat16)
inline nv_bfloat162 __bfloat162bfloat162(nv_bfloat16 a) { return {a, a}; }

#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
