// The parts of the C library that device code may use.
#pragma once

#include "nbbench_quick_math.h"

// libstdc++'s special functions would double the time to compile a plain kernel.
#define _GLIBCXX_BITS_SPECFUN_H
// CUDA has no function of this name, so kernels use it for constants.
#define gamma nbbench_libc_gamma
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#undef gamma

// Their own headers would claim common names, such as index. The declarations must agree with those.
#ifdef __GLIBC__
#define NBBENCH_NOTHROW noexcept
#else
#define NBBENCH_NOTHROW
#endif
extern "C" int printf(const char*, ...);
extern "C" void* memcpy(void*, const void*, size_t) NBBENCH_NOTHROW;
extern "C" void* memset(void*, int, size_t) NBBENCH_NOTHROW;

namespace nbbench {

template <class To, class From>
inline To bit_cast(const From& from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    __builtin_memcpy(&to, &from, sizeof to);
    return to;
}

}  // namespace nbbench
