// Takes turns among the threads of one block.
//
// A block starts as a plain loop over its threads. Once one of them has to wait, each thread that
// has not run yet gets a fiber. A warp then runs until all its lanes have exited or wait at the
// block's barrier, and the next warp follows. After the last warp, the barrier opens.
#pragma once

#include "nbbench_state.h"

namespace nbbench {

constexpr unsigned max_threads = 1024;
// In place of a mask: whichever lanes get to the same line.
constexpr unsigned converged_lanes = 0;

struct alignas(64) Thread {
    Fiber fiber;
    uint3 index;
    // Of the warp function in which it waits.
    unsigned mask;
    uint64_t offer;
    Site site;
};

static Thread threads[max_threads];
static Thread* current;  // Null while the block is a plain loop.
static void (*thread_entry)();
static Fiber block_loop;
static bool reversed;

static unsigned live_threads;
static unsigned live_lanes[max_threads / 32];

// The warp whose turn it is. Live lanes that are neither ready nor waiting are at the barrier.
static struct {
    unsigned number;
    Thread* lanes;
    unsigned ready, waiting;
    uint64_t offers[32];  // A copy, because a lane may make its next offer before others have read this one.
} warp;

static struct {
    Site site;
    int votes, result;
} barrier;

inline unsigned lowest(unsigned lanes) { return __builtin_ctz(lanes); }
inline unsigned highest(unsigned lanes) { return 31 - __builtin_clz(lanes); }

template <class Visit>
inline void for_each_lane(unsigned lanes, Visit visit) {
    for (; lanes; lanes &= lanes - 1) visit(lowest(lanes));
}

template <class Test>
inline unsigned lanes_where(unsigned lanes, Test test) {
    unsigned found = 0;
    for_each_lane(lanes, [&](unsigned lane) { found |= unsigned(bool(test(lane))) << lane; });
    return found;
}

inline void select_warp(unsigned number) {
    warp.number = number;
    warp.lanes = threads + 32 * number;
    warp.ready = live_lanes[number];
}

__attribute__((noinline)) static void start_fibers() {
    const unsigned rank = thread_rank(), count = threads_per_block();
    const unsigned first = reversed ? 0 : rank, end = reversed ? rank + 1 : count;
    char** const tops = launch->stack_tops;
    for (unsigned each = first; each < end; ++each) threads[each].fiber = new_fiber(tops[each], thread_entry);
    for (unsigned base = 0; base < count; base += 32) {
        auto lanes_below = [base](unsigned limit) {
            return limit <= base ? 0 : limit - base >= 32 ? ~0u : (1u << (limit - base)) - 1;
        };
        live_lanes[base / 32] = lanes_below(end) & ~lanes_below(first);
    }
    live_threads = end - first;
    current = threads + rank;
    select_warp(rank / 32);
    warp.ready &= ~(1u << rank % 32);
    warp.waiting = 0;
    barrier = {};
}

inline unsigned waiting_with(unsigned mask) {
    return lanes_where(warp.waiting, [mask](unsigned lane) { return warp.lanes[lane].mask == mask; });
}

inline void release(unsigned group) {
    NBBENCH_TRACE(lanes_meet(group | ~live_lanes[warp.number]));
    for_each_lane(group, [group](unsigned lane) {
        warp.offers[lane] = warp.lanes[lane].offer;
        warp.lanes[lane].mask = group;
    });
    warp.waiting &= ~group;
    warp.ready |= group;
}

// Lanes further up the source go first, which lets them catch up with those that skipped a branch.
inline unsigned earliest_converged(unsigned lanes) {
    int line = INT_MAX;
    for_each_lane(lanes, [&](unsigned lane) {
        if (warp.lanes[lane].site.line < line) line = warp.lanes[lane].site.line;
    });
    return lanes_where(lanes, [line](unsigned lane) { return warp.lanes[lane].site.line == line; });
}

// No lane of the warp can run, so a warp function whose lanes are not all there never completes.
inline void release_waiting_lanes() {
    unsigned converged = 0;
    for (unsigned rest = warp.waiting; rest;) {
        const unsigned mask = warp.lanes[lowest(rest)].mask;
        const unsigned group = waiting_with(mask);
        rest &= ~group;
        if (mask == converged_lanes) converged = group;
        else if (group == (mask & live_lanes[warp.number])) release(group);
    }
    if (warp.ready) return;
    if (converged) return release(earliest_converged(converged));

    const Thread& stuck = warp.lanes[lowest(warp.waiting)];
    const unsigned missing = stuck.mask & live_lanes[warp.number] & ~waiting_with(stuck.mask);
    const unsigned absent = lowest(missing);
    const Site elsewhere = warp.waiting >> absent & 1 ? warp.lanes[absent].site : barrier.site;
    thread_index = stuck.index;
    fail(Cause::Deadlock, stuck.site, "", elsewhere, missing);
}

__attribute__((noinline)) static void find_ready_lanes() {
    if (warp.waiting) return release_waiting_lanes();
    const unsigned warps = (threads_per_block() + 31) / 32;
    while (!warp.ready) {
        unsigned number = reversed ? warp.number - 1 : warp.number + 1;
        if (number >= warps) {
            number = reversed ? warps - 1 : 0;
            NBBENCH_TRACE(barrier(barrier.site.file, barrier.site.line, live_threads == threads_per_block()));
            barrier = {{}, 0, barrier.votes};
        }
        select_warp(number);
    }
}

__attribute__((always_inline)) inline void run_next_thread(Fiber* from) {
    if (__builtin_expect(!warp.ready, 0)) find_ready_lanes();
    const unsigned ready = warp.ready;
    Thread* next;
    if (__builtin_expect(reversed, 0)) {
        next = warp.lanes + highest(ready);
        warp.ready = ready ^ 1u << highest(ready);
    } else {
        next = warp.lanes + lowest(ready);
        warp.ready = ready & (ready - 1);
    }
    current = next;
    thread_index = next->index;
    NBBENCH_TRACE(thread(next - threads));
    switch_fiber(from, &next->fiber);
}

// Call this before waiting.
__attribute__((always_inline)) inline Thread* this_thread() {
    if (__builtin_expect(!current, 0)) start_fibers();
    return current;
}

// With `from` as block_loop, this returns when the whole block is done. Otherwise it never returns.
__attribute__((always_inline)) inline void exit_thread(Fiber* from) {
    live_lanes[warp.number] &= ~(1u << (current - warp.lanes));
    if (--live_threads) run_next_thread(from);
    else switch_fiber(from, &block_loop);
}

}  // namespace nbbench
