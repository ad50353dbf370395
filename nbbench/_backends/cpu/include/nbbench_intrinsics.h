// Bit, integer, conversion, memory and clock intrinsics.
#pragma once

#include <time.h>

#include "nbbench_libc.h"
#include "nbbench_vectors.h"

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }

inline unsigned long long __brevll(unsigned long long x) {
    x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
    x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
    x = (x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f);
    return __builtin_bswap64(x);
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }

namespace nbbench {

inline uint64_t join(unsigned high, unsigned low) { return uint64_t(high) << 32 | low; }

// CUDA's conversions saturate, where C++ leaves the result undefined.
template <class T>
inline T saturate(double whole) {
    constexpr bool is_signed = T(-1) < 0;
    constexpr T top_bit = T(1ull << (8 * sizeof(T) - 1)), least = is_signed ? top_bit : 0, most = ~least;
    if (whole != whole) return sizeof(T) == 8 ? top_bit : 0;
    return whole <= double(least) ? least : whole >= double(most) ? most : T(whole);
}

}  // namespace nbbench

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    unsigned bytes = 0;
    for (int i = 0; i < 4; ++i)
        bytes |= (nbbench::join(high, low) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    return bytes;
}

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned by) {
    return nbbench::join(high, low) << (by < 32 ? by : 32) >> 32;
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned by) {
    return nbbench::join(high, low) >> (by < 32 ? by : 32);
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) {
    return __funnelshift_lc(low, high, by % 32);
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) {
    return __funnelshift_rc(low, high, by % 32);
}

inline int __mul24(int a, int b) {
    return int64_t(int(unsigned(a) << 8) >> 8) * (int(unsigned(b) << 8) >> 8);
}
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mulhi(int a, int b) { return int64_t(a) * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return __int128_t(a) * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return __uint128_t(a) * b >> 64;
}
inline int __hadd(int a, int b) { return (int64_t(a) + b) >> 1; }
inline int __rhadd(int a, int b) { return (int64_t(a) + b + 1) >> 1; }
inline unsigned __uhadd(unsigned a, unsigned b) { return (uint64_t(a) + b) >> 1; }
inline unsigned __urhadd(unsigned a, unsigned b) { return (uint64_t(a) + b + 1) >> 1; }
inline unsigned __sad(int a, int b, unsigned sum) {
    return sum + (a > b ? unsigned(a) - b : unsigned(b) - a);
}
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + (a > b ? a - b : b - a); }

#define NBBENCH_DOT(T, Bytes)                                                                        \
    inline T __dp4a(Bytes a, Bytes b, T sum) {                                                       \
        return unsigned(sum) + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;                        \
    }                                                                                                \
    inline T __dp4a(T a, T b, T sum) {                                                         \
        return __dp4a(nbbench::bit_cast<Bytes>(a), nbbench::bit_cast<Bytes>(b), sum);                \
    }

NBBENCH_DOT(int, char4)
NBBENCH_DOT(unsigned, uchar4)

#undef NBBENCH_DOT

inline int __float_as_int(float x) { return nbbench::bit_cast<int>(x); }
inline unsigned __float_as_uint(float x) { return nbbench::bit_cast<unsigned>(x); }
inline float __int_as_float(int x) { return nbbench::bit_cast<float>(x); }
inline float __uint_as_float(unsigned x) { return nbbench::bit_cast<float>(x); }
inline long long __double_as_longlong(double x) { return nbbench::bit_cast<long long>(x); }
inline double __longlong_as_double(long long x) { return nbbench::bit_cast<double>(x); }
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) { return __longlong_as_double(nbbench::join(high, low)); }
inline float __double2float_rn(double x) { return x; }

#define NBBENCH_CONVERSIONS_WITH(from, From, to, To)                                               \
    inline To __##from##2##to##_rn(From x) { return nbbench::saturate<To>(__builtin_rint(x)); }    \
    inline To __##from##2##to##_rz(From x) { return nbbench::saturate<To>(__builtin_trunc(x)); }   \
    inline To __##from##2##to##_ru(From x) { return nbbench::saturate<To>(__builtin_ceil(x)); }    \
    inline To __##from##2##to##_rd(From x) { return nbbench::saturate<To>(__builtin_floor(x)); }   \
    inline From __##to##2##from##_rn(To x) { return (From)x; }
#define NBBENCH_CONVERSIONS(name, T)                   \
    NBBENCH_CONVERSIONS_WITH(name, T, int, int)        \
    NBBENCH_CONVERSIONS_WITH(name, T, uint, unsigned)  \
    NBBENCH_CONVERSIONS_WITH(name, T, ll, long long)   \
    NBBENCH_CONVERSIONS_WITH(name, T, ull, unsigned long long)

NBBENCH_CONVERSIONS(float, float)
NBBENCH_CONVERSIONS(double, double)

#define NBBENCH_LOAD(name) template <class T> inline T name(const T* address) { return *address; }
#define NBBENCH_STORE(name) \
    template <class T, class Value> inline void name(T* address, Value value) { *address = value; }

NBBENCH_LOAD(__ldg)
NBBENCH_LOAD(__ldca)
NBBENCH_LOAD(__ldcg)
NBBENCH_LOAD(__ldcs)
NBBENCH_LOAD(__ldcv)
NBBENCH_LOAD(__ldlu)
NBBENCH_STORE(__stcg)
NBBENCH_STORE(__stcs)
NBBENCH_STORE(__stwb)
NBBENCH_STORE(__stwt)

#undef NBBENCH_STORE
#undef NBBENCH_LOAD

// In nanoseconds, like the cycles of a GPU at 1 GHz.
inline long long clock64() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ll + now.tv_nsec;
}

inline void __nanosleep(unsigned nanoseconds) {
    for (const long long end = clock64() + nanoseconds; clock64() < end;) {}
}
