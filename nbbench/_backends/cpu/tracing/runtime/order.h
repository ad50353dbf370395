// Which of two accesses is certain to come first on a GPU too.
#pragma once

#include <stdint.h>

#include <algorithm>
#include <vector>

// An atomic that counts is one that adds or subtracts.
enum class Atomic : uint8_t { None, Counts, Overwrites, Other };

// A time of zero means that there has been no such access.
struct Access {
    uint32_t time, site;
    uint16_t thread;
    Atomic atomic;

    bool is_atomic() const { return atomic != Atomic::None; }
};

// One thread runs at a time, and one warp from each barrier to the next, so a single clock serves all.
class Order {
public:
    uint32_t now = 0;
    unsigned thread = 0;

    void begin_block(uint64_t rank) {
        blocks_.push_back({rank, ++now, 0, 0});
        last_barrier_ = now;
        has_listened_ = has_made_atomic_ = false;
    }

    void pass_barrier() { last_barrier_ = ++now; }
    void pass_fence() { blocks_.back().last_fence = ++now; }
    // An atomic or a volatile access may be how a block learns that another's data is ready, or says so of its own.
    void signal(bool is_atomic, bool is_write) {
        has_listened_ = true;
        has_made_atomic_ |= is_atomic;
        if (is_write) blocks_.back().released = blocks_.back().last_fence;
    }
    // Without an atomic or a fence, this block can hold no lock.
    bool may_hold_lock() const { return has_made_atomic_ || blocks_.back().last_fence; }

    // Each of `lanes` now knows what the others have done, and what those knew.
    void meet(uint32_t lanes) {
        ++now;
        if (lanes == ~0u) {
            last_meeting_of_all_ = now;
            return;
        }
        uint32_t known[32] = {};
        for (uint32_t rest = lanes; rest; rest &= rest - 1) {
            const unsigned lane = __builtin_ctz(rest);
            for (unsigned other = 0; other < 32; ++other) known[other] = std::max(known[other], known_[lane][other]);
            known[lane] = now;
        }
        for (uint32_t rest = lanes; rest; rest &= rest - 1) std::copy_n(known, 32, known_[__builtin_ctz(rest)]);
    }

    bool is_in_this_block(const Access& access) const { return access.time >= blocks_.back().start; }
    uint64_t block_of(const Access& access) const { return find(access).rank; }

    bool precedes(const Access& earlier) const {
        if (!earlier.time) return true;
        if (is_in_this_block(earlier)) {
            if (earlier.thread == thread || earlier.time < last_barrier_) return true;
            const uint32_t met = std::max(last_meeting_of_all_, known_[thread % 32][earlier.thread % 32]);
            if (earlier.thread / 32 == thread / 32 && earlier.time < met) return true;
        }
        return has_listened_ && earlier.time < find(earlier).released;
    }

private:
    struct Block {
        uint64_t rank;
        uint32_t start, last_fence;
        // The last fence that a signal has followed.
        uint32_t released;
    };

    const Block& find(const Access& access) const {
        const auto is_before = [](uint32_t time, const Block& block) { return time < block.start; };
        return std::upper_bound(blocks_.begin(), blocks_.end(), access.time, is_before)[-1];
    }

    std::vector<Block> blocks_;
    uint32_t last_barrier_ = 0, last_meeting_of_all_ = 0;
    // For each lane, the time up to which it knows of each other lane's accesses.
    uint32_t known_[32][32] = {};
    bool has_listened_ = false, has_made_atomic_ = false;
};
