// The results of fpclassify, from <math.h>.
#pragma once

// CUTLASS declares them as enumerators, which fails once libcu++ has made them macros. So it goes first.
#if __has_include(<cutlass/floating_point_nvrtc.h>)
#include <cutlass/cutlass.h>
// In some versions these two include each other, which works only if this one starts.
#include <cutlass/platform/platform.h>
#include <cutlass/floating_point_nvrtc.h>
#endif

#ifndef FP_NAN
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4
#endif
