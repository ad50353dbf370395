// An experiment on compare-and-swap. Here one thread runs at a time, so a swap never loses to another as it does
// on a GPU. This makes one lose at each site where threads compete, and sees whether its thread tries again.
#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "order.h"
#include "records.h"

class Swaps {
public:
    // A swap is about to change a word. Return a value that it should find instead, which the word has had.
    std::optional<uint64_t> value_to_lose_to(const Fault& swap, uint64_t held, const Access& access, const Order& order) {
        const auto last = latest_.find(swap.address);
        const bool competes = last != latest_.end() && !order.precedes(last->second.access);
        if (competes && last->second.replaced != held && !lost_ && tried_sites_.insert(access.site).second) {
            lost_ = swap;
            return last->second.replaced;
        }
        if (last != latest_.end() || latest_.size() < most_words) latest_[swap.address] = {held, access};
        return {};
    }

    void see_atomic(uint64_t address, unsigned thread) {
        if (lost_ && lost_->address == address && lost_->actor.thread == thread) lost_.reset();
    }

    // Call it as a block ends. Return the swap that was given up, if any.
    std::optional<Fault> given_up() { return std::exchange(lost_, {}); }

private:
    static constexpr unsigned most_words = 1 << 16;
    struct Swap {
        uint64_t replaced;
        Access access;
    };

    std::unordered_map<uint64_t, Swap> latest_;
    std::unordered_set<uint32_t> tried_sites_;
    std::optional<Fault> lost_;
};
