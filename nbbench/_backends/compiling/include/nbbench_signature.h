// Encodes each parameter type of a kernel as an integer, for parameter_types.py to read.
//   bits 0-3: Kind    bit 4: pointer    bits 8-15: scalar size
//   bits 16-31: alignment    bits 32-63: size    (all of the pointee, for a pointer)
// The vector types must be declared first.
#pragma once

struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
struct CUstream_st;
struct CUtensorMap_st;

namespace nbbench {

using Code = unsigned long long;

enum class Kind { Void, Struct, Bool, Signed, Unsigned, Float, BFloat, Char, Stream, E4M3, E5M2, TensorMap };

constexpr Code scalar_code(Kind kind, Code size) { return Code(kind) | size << 8; }

template <class T, bool = __is_enum(T)>
struct Scalar {
    static constexpr Code code = scalar_code(Kind::Struct, 0);
};
template <class T>
struct Scalar<T, true> : Scalar<__underlying_type(T)> {};
template <class T>
struct Scalar<const T, false> : Scalar<T> {};
template <class T, decltype(sizeof(0)) N>
struct Scalar<T[N], false> : Scalar<T> {};
template <class T, decltype(sizeof(0)) N>
struct Scalar<const T[N], false> : Scalar<T> {};

#define NBBENCH_SCALAR(type, kind, size) \
    template <> struct Scalar<type, false> { static constexpr Code code = scalar_code(Kind::kind, size); };
#define NBBENCH_WITH_VECTORS(type, kind, vector)  \
    NBBENCH_SCALAR(type, kind, sizeof(type))      \
    NBBENCH_SCALAR(vector##1, kind, sizeof(type)) \
    NBBENCH_SCALAR(vector##2, kind, sizeof(type)) \
    NBBENCH_SCALAR(vector##3, kind, sizeof(type)) \
    NBBENCH_SCALAR(vector##4, kind, sizeof(type))

NBBENCH_SCALAR(bool, Bool, 1)
NBBENCH_SCALAR(char, Char, 1)
NBBENCH_SCALAR(dim3, Unsigned, 4)
NBBENCH_SCALAR(__half, Float, 2)
NBBENCH_SCALAR(__half2, Float, 2)
NBBENCH_SCALAR(__nv_bfloat16, BFloat, 2)
NBBENCH_SCALAR(__nv_bfloat162, BFloat, 2)
NBBENCH_SCALAR(__nv_fp8_e4m3, E4M3, 1)
NBBENCH_SCALAR(__nv_fp8_e5m2, E5M2, 1)
NBBENCH_SCALAR(CUtensorMap_st, TensorMap, 128)
NBBENCH_WITH_VECTORS(signed char, Signed, char)
NBBENCH_WITH_VECTORS(unsigned char, Unsigned, uchar)
NBBENCH_WITH_VECTORS(short, Signed, short)
NBBENCH_WITH_VECTORS(unsigned short, Unsigned, ushort)
NBBENCH_WITH_VECTORS(int, Signed, int)
NBBENCH_WITH_VECTORS(unsigned, Unsigned, uint)
NBBENCH_WITH_VECTORS(long, Signed, long)
NBBENCH_WITH_VECTORS(unsigned long, Unsigned, ulong)
NBBENCH_WITH_VECTORS(long long, Signed, longlong)
NBBENCH_WITH_VECTORS(unsigned long long, Unsigned, ulonglong)
NBBENCH_WITH_VECTORS(float, Float, float)
NBBENCH_WITH_VECTORS(double, Float, double)

#undef NBBENCH_WITH_VECTORS
#undef NBBENCH_SCALAR

template <class T> struct Plain { using type = T; };
template <class T> struct Plain<const T> : Plain<T> {};
template <class T> struct Plain<volatile T> : Plain<T> {};
template <class T> struct Plain<const volatile T> : Plain<T> {};

// What has no size, such as a library's handle points to, counts as void.
template <class T, class = void>
struct Value {
    static constexpr Code code = scalar_code(Kind::Void, 0) | 1ull << 16 | 1ull << 32;
};
template <class T>
struct Value<T, decltype(void(sizeof(T[1])))> {
    static constexpr Code code = Scalar<T>::code | Code(alignof(T)) << 16 | Code(sizeof(T)) << 32;
};

template <class T>
struct Parameter : Value<T> {};
template <class T>
struct Parameter<T*> {
    static constexpr Code code = Value<typename Plain<T>::type>::code | 0x10;
};
template <class T>
struct Parameter<T&> : Parameter<typename Plain<T>::type> {};
template <>
struct Parameter<CUstream_st*> {
    static constexpr Code code = scalar_code(Kind::Stream, 0) | 8ull << 16 | 8ull << 32;
};

template <Code... codes>
struct Codes {};

// Use it as decltype(codes_of(&kernel)). Deduction picks the kernel out of any host overloads.
template <class Result, class... Types>
Codes<Parameter<Types>::code...> codes_of(Result (*)(Types...));
// This one also picks it out of the maths functions of its name, such as norm.
template <class... Types>
Codes<Parameter<Types>::code...> codes_of(void (*)(Types...));

// Likewise for its address: static_cast<decltype(as_kernel(&kernel))>(&kernel).
template <class... Types>
auto as_kernel(void (*kernel)(Types...)) -> decltype(kernel);

// Lets the same route report the type of a variable.
template <class T>
__global__ void takes_pointer_to(T*) {}

}  // namespace nbbench
