// The running launch: its shape, the built-in indices, and how it fails.
#pragma once

#include "nbbench_fiber.h"
#include "nbbench_trace.h"
#include "nbbench_vectors.h"

namespace nbbench {

// A line of the user's source. As a default argument, here() is the line of the call.
struct Site {
    const char* file;
    int line;

    static constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
        return {file, line};
    }
};

// abi.py mirrors the next three types.
enum class Cause { None, Assertion, Trap, SplitBarrier, Deadlock, NotInMask, SharedOverrun, NeedsGpu };

struct Failure {
    Cause cause;
    unsigned mask;
    const char* text;
    Site site, other_site;
    uint3 block, thread;
};

struct Launch {
    uint3 grid, block;
    unsigned shared_bytes;
    unsigned reversed;
    void** arguments;
    char** stack_tops;  // One for each thread of a block, and one for the loop over the blocks.
    unsigned shared_poison;
    Failure failure;
};

// Their addresses never escape, so the compiler knows that a kernel's stores leave them alone.
static uint3 thread_index, block_index;
static dim3 block_shape, grid_shape;

static Launch* launch;
static Fiber host;

inline unsigned threads_per_block() { return block_shape.x * block_shape.y * block_shape.z; }

inline unsigned thread_rank() {
    return thread_index.x + block_shape.x * (thread_index.y + block_shape.y * thread_index.z);
}

// Device code has nothing to unwind, so the fibers are simply left behind.
[[noreturn]] inline void end_launch() {
    Fiber abandoned;
    switch_fiber(&abandoned, &host);
    __builtin_unreachable();
}

[[noreturn]] __attribute__((cold, noinline)) static void fail(Cause cause, Site site, const char* text = "",
                                                              Site other_site = {}, unsigned mask = 0) {
    launch->failure = {cause, mask, text, site, other_site, block_index, thread_index};
    end_launch();
}

}  // namespace nbbench

static constexpr const uint3& threadIdx = nbbench::thread_index;
static constexpr const uint3& blockIdx = nbbench::block_index;
static constexpr const dim3& blockDim = nbbench::block_shape;
static constexpr const dim3& gridDim = nbbench::grid_shape;
constexpr int warpSize = 32;

[[noreturn]] inline void __trap(nbbench::Site site = nbbench::Site::here()) {
    nbbench::fail(nbbench::Cause::Trap, site);
}

[[noreturn]] inline void nbbench_assertion_failed(const char* text,
                                                  nbbench::Site site = nbbench::Site::here()) {
    nbbench::fail(nbbench::Cause::Assertion, site, text);
}

[[noreturn]] inline void nbbench_needs_gpu(const char* what, nbbench::Site site = nbbench::Site::here()) {
    nbbench::fail(nbbench::Cause::NeedsGpu, site, what);
}
