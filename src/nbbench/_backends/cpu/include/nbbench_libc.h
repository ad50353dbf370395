// The parts of the C library that device code may use.
#pragma once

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

// Their own headers would claim common names, such as index and remove.
extern "C" int printf(const char*, ...);
#define memcpy(...) __builtin_memcpy(__VA_ARGS__)
#define memset(...) __builtin_memset(__VA_ARGS__)

namespace nbbench {

template <class To, class From>
inline To bit_cast(const From& from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    __builtin_memcpy(&to, &from, sizeof to);
    return to;
}

}  // namespace nbbench
