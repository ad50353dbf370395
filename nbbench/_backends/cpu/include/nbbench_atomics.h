// Atomic functions. One thread runs at a time, so they are plain updates. They are overloads, not
// templates, so that a program can add its own for the types that CUDA leaves out.
#pragma once

#include "nbbench_trace.h"

#define NBBENCH_UPDATE(name, T, updated, kind)        \
    inline T name(T* address, T value) {              \
        NBBENCH_TRACE(atomic(nbbench::Atomic::kind)); \
        const T old = *address;                       \
        *address = updated;                           \
        NBBENCH_TRACE(atomic(nbbench::Atomic::None)); \
        return old;                                   \
    }
#define NBBENCH_SCOPES(name, T, updated, kind)     \
    NBBENCH_UPDATE(name, T, updated, kind)         \
    NBBENCH_UPDATE(name##_block, T, updated, kind) \
    NBBENCH_UPDATE(name##_system, T, updated, kind)
#define NBBENCH_ATOMIC(name, T, updated) NBBENCH_SCOPES(name, T, updated, Other)
#define NBBENCH_COUNTING(name, T, updated) NBBENCH_SCOPES(name, T, updated, Counts)

#define NBBENCH_SWAP(name, T)                                                            \
    inline T name(T* address, T expected, T value) {                                     \
        NBBENCH_TRACE(atomic(nbbench::Atomic::Other));                                   \
        T old = *address;                                                                \
        if (old == expected && old != value) old = NBBENCH_FOUND_BY_SWAP(address, old);  \
        if (old == expected) *address = value;                                           \
        NBBENCH_TRACE(atomic(nbbench::Atomic::None));                                    \
        return old;                                                                      \
    }
#define NBBENCH_ORDERED(T)                                    \
    NBBENCH_ATOMIC(atomicMin, T, value < old ? value : old)   \
    NBBENCH_ATOMIC(atomicMax, T, value > old ? value : old)   \
    NBBENCH_ATOMIC(atomicAnd, T, old & value)                 \
    NBBENCH_ATOMIC(atomicOr, T, old | value)                  \
    NBBENCH_ATOMIC(atomicXor, T, old ^ value)
#define NBBENCH_INTEGER(T)                                            \
    NBBENCH_ORDERED(T)                                                \
    NBBENCH_COUNTING(atomicAdd, T, (unsigned long long)old + value)   \
    NBBENCH_SCOPES(atomicExch, T, value, Overwrites)                  \
    NBBENCH_SWAP(atomicCAS, T)                                        \
    NBBENCH_SWAP(atomicCAS_block, T)                                  \
    NBBENCH_SWAP(atomicCAS_system, T)

NBBENCH_INTEGER(int)
NBBENCH_INTEGER(unsigned)
NBBENCH_INTEGER(unsigned long long)
NBBENCH_ORDERED(long long)
// Linux spells uint64_t and int64_t this way.
NBBENCH_INTEGER(unsigned long)
NBBENCH_ORDERED(long)

NBBENCH_SWAP(atomicCAS, unsigned short)
NBBENCH_COUNTING(atomicSub, int, unsigned(old) - value)
NBBENCH_COUNTING(atomicSub, unsigned, old - value)
NBBENCH_COUNTING(atomicInc, unsigned, old >= value ? 0 : old + 1)
NBBENCH_COUNTING(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
NBBENCH_SCOPES(atomicExch, float, value, Overwrites)
NBBENCH_COUNTING(atomicAdd, float, old + value)
NBBENCH_COUNTING(atomicAdd, double, old + value)

#undef NBBENCH_INTEGER
#undef NBBENCH_ORDERED
#undef NBBENCH_SWAP
