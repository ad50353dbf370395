// CUDA's keywords and macros. This comes after every system header, which they would disturb,
// and after the user's -D flags, so it spells nothing that those could redefine.
#pragma once

#ifndef __CUDA_ARCH__
#define __CUDA_ARCH__ 800  // The first with bfloat16 arithmetic and __reduce_add_sync.
#endif
#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
#define CUDA_VERSION 12000
#define CUDART_VERSION CUDA_VERSION

// nbbench_launch.h has defined __global__.
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
// One block runs at a time. The tracer finds overruns in the gaps between shared variables.
#ifdef NBBENCH_TRACED
#define __shared__ static thread_local __attribute__((__aligned__(NBBENCH_SHARED_SPACING)))
#define NBBENCH_UNTAGGED_SHARED __shared__
#else
// module.py finds them by this tag, and poisons them. A name with C's linkage can have none.
#define NBBENCH_UNTAGGED_SHARED static __attribute__((__aligned__(16)))
#define __shared__ NBBENCH_UNTAGGED_SHARED __attribute__((__abi_tag__("nbbench_shared"), __used__))
#endif
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __align__(bytes) __attribute__((__aligned__(bytes)))
#define __builtin_assume(condition) ((void)0)

// With these, the compiler could move an access across a barrier, where other threads use the array.
#undef __restrict
#define __restrict
#define __restrict__

#ifdef NBBENCH_FAST_MATH
#define cosf __cosf
#define exp10f __exp10f
#define expf __expf
#define fdividef __fdividef
#define powf __powf
#define sincosf __sincosf
#define sinf __sinf
#define tanf __tanf
#endif

#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) ((__VA_ARGS__) ? (void)0 : nbbench_assertion_failed(#__VA_ARGS__))
#endif
