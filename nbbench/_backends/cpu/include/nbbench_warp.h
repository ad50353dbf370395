// Shuffles, votes, matches and reductions within a warp.
#pragma once

#include "nbbench_barriers.h"

namespace nbbench {

inline unsigned this_lane() { return thread_rank() % 32; }

// Waits for the lanes of `mask`, and returns those that have not exited. Their offers can be read
// until this thread waits again.
__attribute__((noinline)) static unsigned meet(unsigned mask, uint64_t offer, Site site) {
    Thread* const self = this_thread();
    self->mask = mask;
    self->offer = offer;
    self->site = site;
    warp.waiting |= 1u << (self - warp.lanes);
    run_next_thread(&self->fiber);
    return self->mask;
}

template <class T>
inline unsigned exchange(unsigned mask, T value, Site site) {
    static_assert(sizeof(T) <= sizeof(uint64_t), "A warp function takes values of at most 8 bytes.");
    if (!(mask >> this_lane() & 1)) fail(Cause::NotInMask, site, "", {}, mask);
    uint64_t offer = 0;
    __builtin_memcpy(&offer, &value, sizeof value);
    return meet(mask, offer, site);
}

template <class T>
inline T offer_of(unsigned lane) {
    return *reinterpret_cast<const T*>(warp.offers + lane);
}

// CUDA leaves the value from an absent lane undefined. Here it is zero.
template <class T>
inline T shuffle(unsigned mask, T value, unsigned source, Site site) {
    return exchange(mask, value, site) >> source & 1 ? offer_of<T>(source) : T();
}

template <class T, class Combine>
inline T reduce_lanes(unsigned mask, T value, Site site, Combine combine) {
    const unsigned group = exchange(mask, value, site);
    T total = offer_of<T>(lowest(group));
    for_each_lane(group & (group - 1), [&](unsigned lane) { total = combine(total, offer_of<T>(lane)); });
    return total;
}

}  // namespace nbbench

inline void __syncwarp(unsigned mask = ~0u, NBBENCH_SITE) { nbbench::exchange(mask, 0, site); }
inline unsigned __activemask(NBBENCH_SITE) { return nbbench::meet(nbbench::converged_lanes, 0, site); }

template <class T>
inline T __shfl_sync(unsigned mask, T value, int source, int width = 32, NBBENCH_SITE) {
    const unsigned first = nbbench::this_lane() & -width;
    return nbbench::shuffle(mask, value, (first | (source & (width - 1))) % 32, site);
}

template <class T>
inline T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32, NBBENCH_SITE) {
    const unsigned lane = nbbench::this_lane();
    return nbbench::shuffle(mask, value, (lane & (width - 1)) >= delta % 32 ? lane - delta % 32 : lane, site);
}

template <class T>
inline T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32, NBBENCH_SITE) {
    const unsigned lane = nbbench::this_lane(), source = lane + delta % 32;
    return nbbench::shuffle(mask, value, source <= ((lane | (width - 1)) % 32) ? source : lane, site);
}

template <class T>
inline T __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32, NBBENCH_SITE) {
    const unsigned lane = nbbench::this_lane(), source = (lane ^ bits) % 32;
    return nbbench::shuffle(mask, value, source <= ((lane | (width - 1)) % 32) ? source : lane, site);
}

inline unsigned __ballot_sync(unsigned mask, int vote, NBBENCH_SITE) {
    return nbbench::lanes_where(nbbench::exchange(mask, vote, site), nbbench::offer_of<int>);
}

inline int __any_sync(unsigned mask, int vote, NBBENCH_SITE) { return !!__ballot_sync(mask, vote, site); }
inline int __all_sync(unsigned mask, int vote, NBBENCH_SITE) { return !__ballot_sync(mask, !vote, site); }

template <class T>
inline unsigned __match_any_sync(unsigned mask, T value, NBBENCH_SITE) {
    const unsigned group = nbbench::exchange(mask, value, site);
    const uint64_t own = nbbench::warp.offers[nbbench::this_lane()];
    return nbbench::lanes_where(group, [own](unsigned lane) { return nbbench::warp.offers[lane] == own; });
}

template <class T>
inline unsigned __match_all_sync(unsigned mask, T value, int* same, NBBENCH_SITE) {
    const unsigned matching = __match_any_sync(mask, value, site);
    *same = matching == nbbench::current->mask;
    return *same ? matching : 0;
}

inline int __uni_sync(unsigned mask, int vote, NBBENCH_SITE) {
    int same;
    __match_all_sync(mask, vote != 0, &same, site);
    return same;
}

#define NBBENCH_REDUCE(name, T, combined)                                                       \
    inline T __reduce_##name##_sync(unsigned mask, T value, NBBENCH_SITE) {                     \
        return nbbench::reduce_lanes(mask, value, site, [](T a, T b) -> T { return combined; }); \
    }

NBBENCH_REDUCE(add, int, unsigned(a) + b)
NBBENCH_REDUCE(min, int, a < b ? a : b)
NBBENCH_REDUCE(max, int, a > b ? a : b)
NBBENCH_REDUCE(add, unsigned, a + b)
NBBENCH_REDUCE(min, unsigned, a < b ? a : b)
NBBENCH_REDUCE(max, unsigned, a > b ? a : b)
NBBENCH_REDUCE(and, unsigned, a & b)
NBBENCH_REDUCE(or, unsigned, a | b)
NBBENCH_REDUCE(xor, unsigned, a ^ b)

#undef NBBENCH_REDUCE
