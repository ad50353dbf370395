// One 16-bit floating-point type and its pair. cuda_fp16.h and cuda_bf16.h each include this, with:
//   NBBENCH_ONE, NBBENCH_TWO: the types       NBBENCH_FRACTION_BITS: the format
//   NBBENCH_RAW_ONE, NBBENCH_RAW_TWO: the types of their bits
//   NBBENCH_NAME(before, after): a function's name around the type's short name
// Arithmetic goes through double and is rounded once, to nearest even.

#include "nbbench_rounding.h"

#define ONE NBBENCH_ONE
#define TWO NBBENCH_TWO
#define NAME NBBENCH_NAME

struct alignas(2) NBBENCH_RAW_ONE {
    unsigned short x;
};

struct alignas(4) NBBENCH_RAW_TWO {
    unsigned short x, y;
};

struct ONE {
    unsigned short bits;

    ONE() = default;
    template <class T, class = char[__is_class(T) ? -1 : 1], class = decltype(double(T()))>
    ONE(T value) : bits(nbbench::narrow<NBBENCH_FRACTION_BITS>(double(value))) {}
    ONE(NBBENCH_RAW_ONE raw) : bits(raw.x) {}
    operator NBBENCH_RAW_ONE() const { return {bits}; }
    operator float() const volatile { return nbbench::widen<NBBENCH_FRACTION_BITS>(bits); }
    operator float() const { return nbbench::widen<NBBENCH_FRACTION_BITS>(bits); }
};

struct alignas(4) TWO {
    ONE x, y;

    TWO() = default;
    TWO(ONE x, ONE y) : x(x), y(y) {}
    TWO(NBBENCH_RAW_TWO raw) : x(NBBENCH_RAW_ONE{raw.x}), y(NBBENCH_RAW_ONE{raw.y}) {}
    operator NBBENCH_RAW_TWO() const { return {x.bits, y.bits}; }
};

inline ONE NAME(__float2, )(float a) { return a; }
inline ONE NAME(__float2, _rn)(float a) { return a; }
inline ONE NAME(__double2, )(double a) { return a; }
inline float NAME(__, 2float)(ONE a) { return a; }
inline ONE NAME(__short_as_, )(short a) { return nbbench::bit_cast<ONE>(a); }
inline ONE NAME(__ushort_as_, )(unsigned short a) { return nbbench::bit_cast<ONE>(a); }
inline short NAME(__, _as_short)(ONE a) { return a.bits; }
inline unsigned short NAME(__, _as_ushort)(ONE a) { return a.bits; }

inline TWO NAME(make_, 2)(ONE x, ONE y) { return {x, y}; }
inline TWO NAME(__halves2, 2)(ONE x, ONE y) { return {x, y}; }
inline TWO NAME(__float2, 2_rn)(float a) { return {a, a}; }
inline TWO NAME(__floats2, 2_rn)(float x, float y) { return {x, y}; }
inline TWO NAME(__float22, 2_rn)(float2 a) { return {a.x, a.y}; }
inline float2 NAME(__, 22float2)(TWO a) { return {a.x, a.y}; }
inline float __low2float(TWO a) { return a.x; }
inline float __high2float(TWO a) { return a.y; }
inline ONE NAME(__low2, )(TWO a) { return a.x; }
inline ONE NAME(__high2, )(TWO a) { return a.y; }
inline TWO NAME(__low2, 2)(TWO a) { return {a.x, a.x}; }
inline TWO NAME(__high2, 2)(TWO a) { return {a.y, a.y}; }
inline TWO NAME(__lows2, 2)(TWO a, TWO b) { return {a.x, b.x}; }
inline TWO NAME(__highs2, 2)(TWO a, TWO b) { return {a.y, b.y}; }
inline TWO __lowhigh2highlow(TWO a) { return {a.y, a.x}; }

#define ARITHMETIC(name, op)                                                          \
    inline ONE operator op(ONE a, ONE b) { return double(a) op double(b); }           \
    inline TWO operator op(TWO a, TWO b) { return {a.x op b.x, a.y op b.y}; }         \
    inline ONE& operator op##=(ONE& a, ONE b) { return a = a op b; }                  \
    inline TWO& operator op##=(TWO& a, TWO b) { return a = a op b; }                  \
    inline ONE __h##name(ONE a, ONE b) { return a op b; }                             \
    inline ONE __h##name##_rn(ONE a, ONE b) { return a op b; }                        \
    inline ONE __h##name##_sat(ONE a, ONE b) { return __saturatef(a op b); }          \
    inline TWO __h##name##2(TWO a, TWO b) { return a op b; }                          \
    inline TWO __h##name##2_rn(TWO a, TWO b) { return a op b; }

ARITHMETIC(add, +)
ARITHMETIC(sub, -)
ARITHMETIC(mul, *)
ARITHMETIC(div, /)

inline TWO __h2div(TWO a, TWO b) { return a / b; }
inline ONE operator+(ONE a) { return a; }
inline ONE operator-(ONE a) { return -float(a); }
inline TWO operator-(TWO a) { return {-a.x, -a.y}; }
inline ONE& operator++(ONE& a) { return a += ONE(1); }
inline ONE& operator--(ONE& a) { return a -= ONE(1); }
inline ONE operator++(ONE& a, int) { const ONE old = a; ++a; return old; }
inline ONE operator--(ONE& a, int) { const ONE old = a; --a; return old; }
inline ONE __hfma(ONE a, ONE b, ONE c) { return double(a) * double(b) + double(c); }
inline TWO __hfma2(TWO a, TWO b, TWO c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }
inline ONE __hmax(ONE a, ONE b) { return max(float(a), float(b)); }
inline ONE __hmin(ONE a, ONE b) { return min(float(a), float(b)); }
inline TWO __hmax2(TWO a, TWO b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }
inline TWO __hmin2(TWO a, TWO b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }
inline bool __hisnan(ONE a) { return isnan(float(a)); }
inline ONE __hmax_nan(ONE a, ONE b) { return __hisnan(a) ? a : __hisnan(b) ? b : __hmax(a, b); }
inline ONE __hmin_nan(ONE a, ONE b) { return __hisnan(a) ? a : __hisnan(b) ? b : __hmin(a, b); }
inline TWO __hmax2_nan(TWO a, TWO b) { return {__hmax_nan(a.x, b.x), __hmax_nan(a.y, b.y)}; }
inline TWO __hmin2_nan(TWO a, TWO b) { return {__hmin_nan(a.x, b.x), __hmin_nan(a.y, b.y)}; }
inline ONE __hfma_relu(ONE a, ONE b, ONE c) { return __hmax_nan(__hfma(a, b, c), ONE(0)); }
inline TWO __hfma2_relu(TWO a, TWO b, TWO c) { return __hmax2_nan(__hfma2(a, b, c), {ONE(0), ONE(0)}); }
inline int __hisinf(ONE a) { return !isinf(float(a)) ? 0 : float(a) > 0 ? 1 : -1; }

#define COMPARISON(name, op)                                                                       \
    inline bool operator op(ONE a, ONE b) { return float(a) op float(b); }                         \
    inline bool __h##name(ONE a, ONE b) { return a op b && !__hisnan(a) && !__hisnan(b); }         \
    inline TWO __h##name##2(TWO a, TWO b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; }   \
    inline bool __hb##name##2(TWO a, TWO b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); } \
    inline bool operator op(TWO a, TWO b) { return a.x op b.x && a.y op b.y; }

COMPARISON(eq, ==)
COMPARISON(ne, !=)
COMPARISON(lt, <)
COMPARISON(le, <=)
COMPARISON(gt, >)
COMPARISON(ge, >=)

#define UNARY(one, two, function)                                \
    inline ONE one(ONE a) { return function(double(a)); }        \
    inline TWO two(TWO a) { return {one(a.x), one(a.y)}; }
#define FUNCTION(name) UNARY(h##name, h2##name, name)

UNARY(__habs, __habs2, fabs)
UNARY(__hneg, __hneg2, -)
UNARY(hrcp, h2rcp, 1 /)
FUNCTION(ceil)
FUNCTION(cos)
FUNCTION(exp)
FUNCTION(exp10)
FUNCTION(exp2)
FUNCTION(floor)
FUNCTION(log)
FUNCTION(log10)
FUNCTION(log2)
FUNCTION(rint)
FUNCTION(rsqrt)
FUNCTION(sin)
FUNCTION(sqrt)
FUNCTION(tanh)
FUNCTION(trunc)

NBBENCH_COUNTING(atomicAdd, ONE, old + value)
NBBENCH_COUNTING(atomicAdd, TWO, old + value)

#undef FUNCTION
#undef UNARY
#undef COMPARISON
#undef ARITHMETIC
#undef NAME
#undef TWO
#undef ONE
#undef NBBENCH_NAME
#undef NBBENCH_FRACTION_BITS
#undef NBBENCH_RAW_TWO
#undef NBBENCH_RAW_ONE
#undef NBBENCH_TWO
#undef NBBENCH_ONE
