// A GPU's quick functions go by powers of two and by turns, in floats. That is where they lose range and digits.
#pragma once
// Only there does clang take built-in maths for constexpr.
#pragma GCC system_header

constexpr float nbbench_expf(float x) { return __builtin_exp2f(x * 1.44269504f); }
constexpr float nbbench_exp10f(float x) { return __builtin_exp2f(x * 3.32192809f); }
constexpr float nbbench_powf(float x, float y) { return __builtin_exp2f(y * __builtin_log2f(x)); }
constexpr float nbbench_sinf(float x) { return __builtin_sin(6.283185307179586 * (x * 0.159154943f)); }
constexpr float nbbench_cosf(float x) { return __builtin_cos(6.283185307179586 * (x * 0.159154943f)); }
constexpr float nbbench_tanf(float x) { return nbbench_sinf(x) / nbbench_cosf(x); }
inline void nbbench_sincosf(float x, float* s, float* c) { *s = nbbench_sinf(x), *c = nbbench_cosf(x); }

namespace std {
using ::nbbench_cosf, ::nbbench_expf, ::nbbench_powf, ::nbbench_sinf, ::nbbench_tanf;
}

// The C++ library's overloads for floats call these. nbbench_keywords.h replaces the C names.
#ifdef NBBENCH_FAST_MATH
#define __builtin_cosf nbbench_cosf
#define __builtin_expf nbbench_expf
#define __builtin_powf nbbench_powf
#define __builtin_sinf nbbench_sinf
#define __builtin_tanf nbbench_tanf
#endif
