// Barriers for a whole block. Threads that have exited count as arrived.
#pragma once

#include "nbbench_scheduler.h"

namespace nbbench {

__attribute__((noinline)) static void check_barrier_site(Site site) {
    if (!barrier.site.file) barrier.site = site;
    if (site.line != barrier.site.line || __builtin_strcmp(site.file, barrier.site.file))
        fail(Cause::SplitBarrier, site, "", barrier.site);
}

__attribute__((always_inline)) inline void wait_for_block(Site site) {
    Thread* const self = this_thread();
    if (__builtin_expect(site.line != barrier.site.line || site.file != barrier.site.file, 0))
        check_barrier_site(site);
    run_next_thread(&self->fiber);
}

// Unlike __syncthreads, the barrier of cooperative groups may be reached from different branches.
__attribute__((always_inline)) inline void wait_for_block_anywhere(Site site) {
    Thread* const self = this_thread();
    if (!barrier.site.file) barrier.site = site;
    run_next_thread(&self->fiber);
}

inline int count_in_block(bool vote, Site site) {
    this_thread();
    barrier.votes += vote;
    wait_for_block(site);
    return barrier.result;
}

}  // namespace nbbench

#define NBBENCH_SITE nbbench::Site site = nbbench::Site::here()

__attribute__((always_inline)) inline void __syncthreads(NBBENCH_SITE) { nbbench::wait_for_block(site); }
inline int __syncthreads_count(int vote, NBBENCH_SITE) { return nbbench::count_in_block(vote, site); }
inline int __syncthreads_and(int vote, NBBENCH_SITE) { return !nbbench::count_in_block(!vote, site); }
inline int __syncthreads_or(int vote, NBBENCH_SITE) { return !!nbbench::count_in_block(vote, site); }

// One thread runs at a time, so memory is always in order.
inline void __threadfence() { NBBENCH_TRACE(fence()); }
inline void __threadfence_block() { NBBENCH_TRACE(fence()); }
inline void __threadfence_system() { NBBENCH_TRACE(fence()); }
