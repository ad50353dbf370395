// Runs a kernel over a grid, and exports kernels and variables to module.py.
#pragma once

#include "nbbench_scheduler.h"
#include "nbbench_shared.h"

// The loop over a block's threads is only fast with the kernel inside it.
#define __global__ __attribute__((__always_inline__))
#include "nbbench_signature.h"

namespace nbbench {

using BlockFunction = void (*)();

// These return early if a thread has waited, because the scheduler then runs the others.
static BlockFunction run_block_forwards;
static void (*run_thread)();

static void run_block_backwards() {
    for (unsigned rank = threads_per_block(); rank-- && !current;) {
        thread_index = threads[rank].index;
        run_thread();
    }
}

#ifdef NBBENCH_TRACED

// The tracer chooses the blocks.
[[noreturn]] static void run_blocks() {
    const uint3 grid = grid_shape;
    for (uint64_t block; nbbench_trace_next_block(&block);) {
        block_index = {unsigned(block % grid.x), unsigned(block / grid.x % grid.y), unsigned(block / grid.x / grid.y)};
        current = nullptr;
        for (unsigned rank = 0; rank < threads_per_block() && !current; ++rank) {
            thread_index = threads[rank].index;
            nbbench_trace_thread(rank);
            run_thread();
        }
        if (current) exit_thread(&block_loop);
    }
    end_launch();
}

#else

[[noreturn]] static void run_blocks() {
    const BlockFunction run_block = reversed ? run_block_backwards : run_block_forwards;
    const uint3 grid = grid_shape;
    for (unsigned z = 0; z < grid.z; ++z)
        for (unsigned y = 0; y < grid.y; ++y)
            for (unsigned x = 0; x < grid.x; ++x) {
                if (reversed) block_index = {grid.x - 1 - x, grid.y - 1 - y, grid.z - 1 - z};
                else block_index = {x, y, z};
                current = nullptr;
                run_block();
                if (current) exit_thread(&block_loop);
            }
    if (!shared_guard_is_intact(launch->shared_bytes)) fail(Cause::SharedOverrun, {});
    end_launch();
}

#endif

[[noreturn]] static void run_thread_on_fiber() {
    run_thread();
    exit_thread(&current->fiber);
    __builtin_unreachable();
}

__attribute__((noinline)) static int run_grid(Launch* request, BlockFunction block, void (*thread)()) {
    launch = request;
    grid_shape = request->grid;
    block_shape = request->block;
    reversed = request->reversed;
    run_block_forwards = block;
    run_thread = thread;
    thread_entry = run_thread_on_fiber;
    Thread* each = threads;
    for (unsigned z = 0; z < block_shape.z; ++z)
        for (unsigned y = 0; y < block_shape.y; ++y)
            for (unsigned x = 0; x < block_shape.x; ++x) each++->index = {x, y, z};
    poison_shared(request->shared_bytes, request->shared_poison);
    request->failure.cause = Cause::None;
    Fiber first = new_fiber(request->stack_tops[max_threads], run_blocks);
    switch_fiber(&host, &first);
    return int(request->failure.cause);
}

template <class T>
inline T argument(unsigned position) {
    alignas(T) unsigned char bytes[sizeof(T)];
    __builtin_memcpy(bytes, launch->arguments[position], sizeof(T));
    return *reinterpret_cast<T*>(bytes);
}

template <unsigned... values>
struct Positions {};
template <unsigned count, unsigned... values>
struct Count : Count<count - 1, count - 1, values...> {};
template <unsigned... values>
struct Count<0, values...> : Positions<values...> {};

template <auto kernel, class... Types>
__attribute__((always_inline)) inline void loop_over_block(Types... values) {
    const uint3 shape = block_shape;
    for (unsigned z = 0; z < shape.z; ++z)
        for (unsigned y = 0; y < shape.y; ++y) {
            thread_index.y = y;
            thread_index.z = z;
            for (unsigned x = 0; x < shape.x; ++x) {
                thread_index.x = x;
                kernel(values...);
                if (current) return;
            }
        }
}

template <auto kernel, class... Types, unsigned... positions>
inline int run_kernel(Launch* request, void (*)(Types...), Positions<positions...>) {
    return run_grid(
        request,
        [] {
#ifndef NBBENCH_TRACED
            current = nullptr;  // It is so already. Knowing that, the compiler drops the loop's test.
            loop_over_block<kernel, Types...>(argument<Types>(positions)...);
#endif
        },
        []() NBBENCH_FLATTEN { kernel(argument<Types>(positions)...); });
}

template <class... Types>
constexpr Count<sizeof...(Types)> count_parameters(void (*)(Types...)) {
    return {};
}

}  // namespace nbbench

// The generated entry points follow the user's macros, so all that they spell has this prefix.
#define nbbench_export extern "C" __attribute__((__visibility__("default")))

using nbbench_launch = nbbench::Launch;

// Deduction picks the kernel out of any overloads from the C library.
template <class... Types>
constexpr auto nbbench_kernel(void (*kernel)(Types...)) {
    return kernel;
}

template <auto kernel>
inline int nbbench_run(nbbench_launch* request) {
    return nbbench::run_kernel<kernel>(request, kernel, nbbench::count_parameters(kernel));
}

// compiler.py finds this in the library's bytes by its tag, and so need not load the library.
template <unsigned count>
struct nbbench_signature {
    char tag[16];
    nbbench::Code kernel_number, parameter_count, codes[count + 1];
};

template <class... Types>
constexpr nbbench_signature<sizeof...(Types)> nbbench_describe(unsigned number, void (*)(Types...)) {
    return {"nbbench\1codes\1\1", number, sizeof...(Types), {nbbench::Parameter<Types>::code...}};
}

// abi.py mirrors this.
struct nbbench_variable {
    const volatile void* address;
    size_t size;
    bool is_const;
};

template <class T>
constexpr nbbench_variable nbbench_locate(T& variable) {
    return {__builtin_addressof(variable), sizeof(T), __is_same(T, const T)};
}
