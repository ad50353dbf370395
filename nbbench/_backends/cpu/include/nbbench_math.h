// The floating-point functions that CUDA adds to C's, and its min and max.
#pragma once

#include "nbbench_libc.h"

#define NBBENCH_MIN_MAX(Result, A, B)                                                          \
    constexpr Result min(A a, B b) { return (Result)b < (Result)a ? (Result)b : (Result)a; }   \
    constexpr Result max(A a, B b) { return (Result)b > (Result)a ? (Result)b : (Result)a; }
#define NBBENCH_INTEGER_MIN_MAX(T)                      \
    NBBENCH_MIN_MAX(T, T, T)                            \
    NBBENCH_MIN_MAX(unsigned T, unsigned T, unsigned T) \
    NBBENCH_MIN_MAX(unsigned T, T, unsigned T)          \
    NBBENCH_MIN_MAX(unsigned T, unsigned T, T)
#define NBBENCH_FLOAT_MIN_MAX(Result, A, B)                                     \
    constexpr Result min(A a, B b) { return b < a || a != a ? (Result)b : a; }  \
    constexpr Result max(A a, B b) { return b > a || a != a ? (Result)b : a; }

NBBENCH_INTEGER_MIN_MAX(int)
NBBENCH_INTEGER_MIN_MAX(long)
NBBENCH_INTEGER_MIN_MAX(long long)
NBBENCH_FLOAT_MIN_MAX(float, float, float)
NBBENCH_FLOAT_MIN_MAX(double, double, double)
NBBENCH_FLOAT_MIN_MAX(double, float, double)
NBBENCH_FLOAT_MIN_MAX(double, double, float)

#undef NBBENCH_FLOAT_MIN_MAX
#undef NBBENCH_INTEGER_MIN_MAX
#undef NBBENCH_MIN_MAX

constexpr unsigned umin(unsigned a, unsigned b) { return min(a, b); }
constexpr unsigned umax(unsigned a, unsigned b) { return max(a, b); }
constexpr long long llmin(long long a, long long b) { return min(a, b); }
constexpr long long llmax(long long a, long long b) { return max(a, b); }
constexpr unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
constexpr unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }

namespace nbbench {

// Reducing the argument first keeps the zeros exact.
inline double sin_pi(double x) {
    const double turn = remainder(x, 2.0);
    return sin(M_PI * (fabs(turn) > 0.5 ? copysign(1.0, turn) - turn : turn));
}

inline double cos_pi(double x) { return sin(M_PI * (0.5 - fabs(remainder(x, 2.0)))); }

// Newton's method. The logarithm of erfc is concave, so it converges from above the root.
inline double inverse_erfc(double y) {
    if (y > 1) return -inverse_erfc(2 - y);
    if (y <= 0) return y == 0 ? INFINITY : NAN;
    double x = sqrt(-log(y));
    for (int step = 0; step < 8; ++step) x += log(erfc(x) / y) * erfc(x) * exp(x * x) / M_2_SQRTPI;
    return x;
}

inline double inverse_erf(double y) {
    if (!(fabs(y) < 0.5)) return copysign(inverse_erfc(1 - fabs(y)), y);
    double x = y / M_2_SQRTPI;
    for (int step = 0; step < 5; ++step) x -= (erf(x) - y) * exp(x * x) / M_2_SQRTPI;
    return x;
}

}  // namespace nbbench

// Some C libraries have some of these. As templates, ours give way to theirs.
#define NBBENCH_FALLBACK template <class = void> inline
#define NBBENCH_UNARY(name, value)                                  \
    NBBENCH_FALLBACK double name(double x) { return value; }        \
    NBBENCH_FALLBACK float name##f(float x) { return name(double(x)); } \
    template <class T, class = char[__is_same(T, float) ? 1 : -1]>      \
    inline float name(T x) { return name##f(x); }

NBBENCH_UNARY(rsqrt, 1 / sqrt(x))
NBBENCH_UNARY(rcbrt, 1 / cbrt(x))
NBBENCH_UNARY(exp10, pow(10.0, x))
NBBENCH_UNARY(sinpi, nbbench::sin_pi(x))
NBBENCH_UNARY(cospi, nbbench::cos_pi(x))
NBBENCH_UNARY(erfinv, nbbench::inverse_erf(x))
NBBENCH_UNARY(erfcinv, nbbench::inverse_erfc(x))
NBBENCH_UNARY(normcdf, erfc(-x * M_SQRT1_2) / 2)
NBBENCH_UNARY(normcdfinv, -M_SQRT2 * nbbench::inverse_erfc(2 * x))

#define NBBENCH_OTHERS(T, f)                                                                           \
    NBBENCH_FALLBACK void sincos##f(T x, T* s, T* c) { *s = sin(x), *c = cos(x); }                     \
    NBBENCH_FALLBACK void sincospi##f(T x, T* s, T* c) { *s = sinpi(x), *c = cospi(x); }               \
    NBBENCH_FALLBACK T rhypot##f(T x, T y) { return 1 / hypot(x, y); }                                 \
    NBBENCH_FALLBACK T norm3d##f(T x, T y, T z) { return hypot(hypot(x, y), z); }                      \
    NBBENCH_FALLBACK T norm4d##f(T x, T y, T z, T w) { return hypot(hypot(x, y), hypot(z, w)); }       \
    NBBENCH_FALLBACK T rnorm3d##f(T x, T y, T z) { return 1 / norm3d##f(x, y, z); }                    \
    NBBENCH_FALLBACK T rnorm4d##f(T x, T y, T z, T w) { return 1 / norm4d##f(x, y, z, w); }

NBBENCH_OTHERS(double, )
NBBENCH_OTHERS(float, f)
NBBENCH_FALLBACK void sincos(float x, float* s, float* c) { sincosf(x, s, c); }

#undef NBBENCH_OTHERS
#undef NBBENCH_UNARY
#undef NBBENCH_FALLBACK

// glibc declares these names without exporting them, so they cannot be functions here.
#define __cosf nbbench_cosf
#define __exp10f nbbench_exp10f
#define __expf nbbench_expf
#define __log10f log10f
#define __log2f log2f
#define __logf logf
#define __powf nbbench_powf
#define __sincosf nbbench_sincosf
#define __sinf nbbench_sinf
#define __tanf nbbench_tanf
#define __tanhf tanhf

#define NBBENCH_ROUNDED(T, letter)                                 \
    inline T __##letter##add_rn(T a, T b) { return a + b; }        \
    inline T __##letter##sub_rn(T a, T b) { return a - b; }        \
    inline T __##letter##mul_rn(T a, T b) { return a * b; }        \
    inline T __##letter##div_rn(T a, T b) { return a / b; }        \
    inline T __##letter##rcp_rn(T a) { return 1 / a; }             \
    inline T __##letter##sqrt_rn(T a) { return sqrt(a); }

NBBENCH_ROUNDED(float, f)
NBBENCH_ROUNDED(double, d)

#undef NBBENCH_ROUNDED

inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline float __fdividef(float a, float b) { return fabsf(b) > 0x1p126f ? a * copysignf(0, b) : a / b; }
inline float fdividef(float a, float b) { return a / b; }
inline float __saturatef(float x) { return x > 0 ? min(x, 1.0f) : 0; }
