// Stands in for cooperative groups, with their reductions and scans: blocks, and groups within a warp.
#pragma once

#include "nbbench_prelude.h"

namespace cooperative_groups {

// A block, or some lanes of a warp.
class thread_group {
public:
    unsigned num_threads() const { return lanes_ ? __popc(lanes_) : nbbench::threads_per_block(); }
    unsigned size() const { return num_threads(); }
    unsigned thread_rank() const {
        return lanes_ ? __popc(lanes_ & ((1u << nbbench::this_lane()) - 1)) : nbbench::thread_rank();
    }
    void sync(NBBENCH_SITE) const {
        if (lanes_) __syncwarp(lanes_, site);
        else nbbench::wait_for_block_anywhere(site);
    }

    // The lanes of the tile of `size` threads that holds this one.
    unsigned tile_lanes(unsigned size) const {
        const unsigned ranks = ~0u >> (32 - size) << (thread_rank() % 32 & -size);
        unsigned rank = 0;
        return lanes_ ? nbbench::lanes_where(lanes_, [&](unsigned) { return ranks >> rank++ & 1; }) : ranks;
    }

protected:
    explicit thread_group(unsigned lanes) : lanes_(lanes) {}

    unsigned lanes_;  // Zero for a block.
};

class thread_block : public thread_group {
public:
    thread_block() : thread_group(0) {}

    static unsigned num_threads() { return nbbench::threads_per_block(); }
    static unsigned size() { return num_threads(); }
    static unsigned thread_rank() { return nbbench::thread_rank(); }
    static dim3 group_index() { return blockIdx; }
    static dim3 thread_index() { return threadIdx; }
    static dim3 dim_threads() { return blockDim; }
    static dim3 group_dim() { return blockDim; }
    static void sync(NBBENCH_SITE) { nbbench::wait_for_block_anywhere(site); }
};

class grid_group {
public:
    static unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
    static unsigned long long num_threads() { return num_blocks() * thread_block::size(); }
    static unsigned long long size() { return num_threads(); }
    static unsigned long long block_rank() {
        return blockIdx.x + gridDim.x * (blockIdx.y + 1ull * gridDim.y * blockIdx.z);
    }
    static unsigned long long thread_rank() {
        return block_rank() * thread_block::size() + nbbench::thread_rank();
    }
    static dim3 block_index() { return blockIdx; }
    static dim3 dim_blocks() { return gridDim; }
    static dim3 group_dim() { return gridDim; }
    static void sync(NBBENCH_SITE) { nbbench_needs_gpu("a barrier for the whole grid", site); }
};

class coalesced_group : public thread_group {
public:
    explicit coalesced_group(unsigned lanes, unsigned meta_rank = 0, unsigned meta_size = 1)
        : thread_group(lanes), meta_rank_(meta_rank), meta_size_(meta_size) {}

    unsigned meta_group_rank() const { return meta_rank_; }
    unsigned meta_group_size() const { return meta_size_; }
    unsigned lanes() const { return lanes_; }

    // Values of any size travel a word at a time.
    template <class T>
    T shfl(T value, unsigned rank, NBBENCH_SITE) const {
        const unsigned source = lane_of(rank % size());
        uint64_t words[(sizeof(T) + 7) / 8] = {};
        __builtin_memcpy(words, &value, sizeof(T));
        for (uint64_t& word : words) word = nbbench::shuffle(lanes_, word, source, site);
        __builtin_memcpy(&value, words, sizeof(T));
        return value;
    }
    template <class T>
    T shfl_up(T value, unsigned delta, NBBENCH_SITE) const {
        return shfl_or_keep(value, thread_rank() - delta, site);
    }
    template <class T>
    T shfl_down(T value, unsigned delta, NBBENCH_SITE) const {
        return shfl_or_keep(value, thread_rank() + delta, site);
    }
    template <class T>
    T shfl_xor(T value, unsigned bits, NBBENCH_SITE) const {
        return shfl_or_keep(value, thread_rank() ^ bits, site);
    }

    int any(int vote, NBBENCH_SITE) const { return __any_sync(lanes_, vote, site); }
    int all(int vote, NBBENCH_SITE) const { return __all_sync(lanes_, vote, site); }
    unsigned ballot(int vote, NBBENCH_SITE) const { return ranks_of(__ballot_sync(lanes_, vote, site)); }
    template <class T>
    unsigned match_any(T value, NBBENCH_SITE) const {
        return ranks_of(__match_any_sync(lanes_, value, site));
    }
    template <class T>
    unsigned match_all(T value, int& same, NBBENCH_SITE) const {
        return ranks_of(__match_all_sync(lanes_, value, &same, site));
    }

private:
    template <class T>
    T shfl_or_keep(T value, unsigned rank, nbbench::Site site) const {
        return shfl(value, rank < size() ? rank : thread_rank(), site);
    }

    unsigned lane_of(unsigned rank) const {
        unsigned rest = lanes_;
        while (rank--) rest &= rest - 1;
        return nbbench::lowest(rest);
    }

    unsigned ranks_of(unsigned lanes) const {
        unsigned ranks = 0, rank = 0;
        nbbench::for_each_lane(lanes_, [&](unsigned lane) { ranks |= (lanes >> lane & 1) << rank++; });
        return ranks;
    }

    unsigned meta_rank_, meta_size_;
};

inline coalesced_group tiled_partition(const thread_group& parent, unsigned size, NBBENCH_SITE) {
    if (size - 1 >= 32 || size & (size - 1))
        nbbench_assertion_failed("a tile has 1, 2, 4, 8, 16 or 32 threads", site);
    const unsigned tiles = (parent.size() + size - 1) / size;
    return coalesced_group(parent.tile_lanes(size), parent.thread_rank() / size, tiles);
}

template <unsigned threads, class Parent = void>
class thread_block_tile : public coalesced_group {
    static_assert(threads <= 32, "a tile of more than 32 threads");

public:
    explicit thread_block_tile(coalesced_group group) : coalesced_group(group) {}
    template <class Other>
    thread_block_tile(thread_block_tile<threads, Other> other) : coalesced_group(other) {}

    static constexpr unsigned num_threads() { return threads; }
    static constexpr unsigned size() { return threads; }
    static unsigned thread_rank() { return nbbench::thread_rank() % threads; }
};

template <unsigned threads, class Parent>
inline thread_block_tile<threads, Parent> tiled_partition(const Parent& parent, NBBENCH_SITE) {
    return thread_block_tile<threads, Parent>(tiled_partition(parent, threads, site));
}

// Only tiles of more than a warp would use it.
template <unsigned most_threads = 1024>
struct block_tile_memory {};

inline thread_block this_thread_block() { return {}; }
template <unsigned most_threads>
inline thread_block this_thread_block(block_tile_memory<most_threads>&) { return {}; }
inline grid_group this_grid() { return {}; }
inline thread_block_tile<1> this_thread() { return tiled_partition<1>(this_thread_block()); }
inline coalesced_group coalesced_threads(NBBENCH_SITE) { return coalesced_group(__activemask(site)); }

template <class Label>
inline coalesced_group labeled_partition(const coalesced_group& parent, Label label, NBBENCH_SITE) {
    return coalesced_group(__match_any_sync(parent.lanes(), label, site));
}
inline coalesced_group binary_partition(const coalesced_group& parent, bool side, NBBENCH_SITE) {
    return labeled_partition(parent, side, site);
}

template <class Group>
inline void sync(const Group& group, NBBENCH_SITE) { group.sync(site); }

#define NBBENCH_OPERATOR(name, result) \
    template <class T> struct name { T operator()(T a, T b) const { return result; } };

NBBENCH_OPERATOR(plus, a + b)
NBBENCH_OPERATOR(less, b < a ? b : a)
NBBENCH_OPERATOR(greater, a < b ? b : a)
NBBENCH_OPERATOR(bit_and, a & b)
NBBENCH_OPERATOR(bit_or, a | b)
NBBENCH_OPERATOR(bit_xor, a ^ b)

#undef NBBENCH_OPERATOR

template <class T, class Combine = plus<T>>
inline T inclusive_scan(const coalesced_group& group, T value, Combine combine = {}, NBBENCH_SITE) {
    for (unsigned distance = 1; distance < group.size(); distance *= 2) {
        const T before = group.shfl_up(value, distance, site);
        if (group.thread_rank() >= distance) value = combine(before, value);
    }
    return value;
}

template <class T, class Combine = plus<T>>
inline T exclusive_scan(const coalesced_group& group, T value, Combine combine = {}, NBBENCH_SITE) {
    const T before = group.shfl_up(inclusive_scan(group, value, combine, site), 1, site);
    return group.thread_rank() ? before : T{};
}

template <class T, class Combine>
inline T reduce(const coalesced_group& group, T value, Combine combine, NBBENCH_SITE) {
    if constexpr (sizeof(T) <= sizeof(uint64_t))
        return nbbench::reduce_lanes(group.lanes(), value, site, combine);
    else
        return group.shfl(inclusive_scan(group, value, combine, site), group.size() - 1, site);
}

}  // namespace cooperative_groups
