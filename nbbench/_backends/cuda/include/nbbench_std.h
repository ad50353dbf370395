// The functions of the C++ library that kernels use. libcu++ has them too, but takes seconds to compile.
#pragma once

namespace std {

using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t,
    ::intptr_t, ::uintptr_t, ::size_t, ::ptrdiff_t;
using nullptr_t = decltype(nullptr);

using ::memcpy, ::memset, ::printf;
using ::abs, ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atan2, ::atanh, ::cbrt, ::ceil, ::copysign,
    ::cos, ::cosh, ::erf, ::erfc, ::exp, ::exp2, ::expm1, ::fabs, ::fdim, ::floor, ::fma, ::fmax,
    ::fmin, ::fmod, ::frexp, ::hypot, ::isfinite, ::isinf, ::isnan, ::ldexp, ::lgamma, ::llround, ::log,
    ::log10, ::log1p, ::log2, ::lrint, ::lround, ::modf, ::nearbyint, ::nextafter, ::pow, ::remainder,
    ::rint, ::round, ::signbit, ::sin, ::sinh, ::sqrt, ::tan, ::tanh, ::tgamma, ::trunc;
using ::ceilf, ::cosf, ::expf, ::fabsf, ::floorf, ::fmaf, ::fmaxf, ::fminf, ::logf, ::powf, ::sinf,
    ::sqrtf, ::tanhf;

template <class T>
constexpr const T& min(const T& a, const T& b) { return b < a ? b : a; }

template <class T>
constexpr const T& max(const T& a, const T& b) { return a < b ? b : a; }

template <class T>
constexpr const T& clamp(const T& value, const T& low, const T& high) {
    return value < low ? low : high < value ? high : value;
}

template <class T>
constexpr void swap(T& a, T& b) {
    T first = static_cast<T&&>(a);
    a = static_cast<T&&>(b);
    b = static_cast<T&&>(first);
}

}  // namespace std
