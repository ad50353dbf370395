// What a traced build tells the tracer, beside its memory accesses. Any other build drops these calls.
#pragma once

#include "nbbench_libc.h"

#ifdef NBBENCH_TRACED

#define NBBENCH_TRACE(call) nbbench_trace_##call
#define NBBENCH_FOUND_BY_SWAP(word, held) nbbench_trace_swap(word, held)
// Each access then has an address of its own in the code, and debug information that leads to the user's line.
#define NBBENCH_FLATTEN __attribute__((__flatten__))

// runtime/order.h has the same.
namespace nbbench {
enum class Atomic : uint8_t { None, Counts, Overwrites, Other };
}

extern "C" {
bool nbbench_trace_next_block(uint64_t* rank);
void nbbench_trace_thread(unsigned rank);
void nbbench_trace_barrier(const char* file, int line, bool has_all_threads);
void nbbench_trace_lanes_meet(unsigned lanes);
void nbbench_trace_fence();
uint64_t nbbench_trace_swap(const void* word, uint64_t held);
void nbbench_trace_atomic(nbbench::Atomic kind);

// Only shared variables are thread-local. They lie on the heap, so these two reserve their outer margins.
// The linker puts initialised variables first, and sorts by name, where a mangled one starts with an underscore.
thread_local char NBBENCH_BEFORE_SHARED = 1;
thread_local char nbbench_after_shared[NBBENCH_SHARED_SPACING / 2];

__attribute__((visibility("default"))) void* nbbench_find_shared() { return &NBBENCH_BEFORE_SHARED; }
}

#else

#define NBBENCH_TRACE(call) ((void)0)
#define NBBENCH_FOUND_BY_SWAP(word, held) held
#define NBBENCH_FLATTEN

#endif
