// The recent accesses to each word, and which of them a new one races with.
#pragma once

#include <unordered_map>
#include <utility>

#include "order.h"
#include "records.h"

struct Race {
    Access other;
    bool other_is_write;
    Problem problem = Problem::Race;
};

struct History {
    // A plain write that leaves the value as it was can harm no reader, so it is kept apart as a repeat.
    Access writer, repeater, atomic_writer, readers[2], volatile_reader, volatile_updater;

    // A plain read beside an atomic is how a compare-and-swap loop starts, and so is a race only with one that counts.
    Race read(const Access& access, const Order& order) {
        const bool is_safe = order.precedes(writer) || (repeater.time && order.precedes(repeater));
        if (!access.is_atomic()) readers[order.precedes(readers[0]) ? 0 : 1] = access;
        if (!is_safe) return {writer, true};
        const bool reads_sum = !access.is_atomic() && atomic_writer.atomic == Atomic::Counts;
        return reads_sum && !order.precedes(atomic_writer) ? Race{atomic_writer, true} : Race{};
    }

    // Volatile accesses may race on purpose, but two threads that each read and then change a word lose updates.
    Race write_volatile(const Access& access, bool changes, const Order& order) {
        const bool has_read = volatile_reader.thread == access.thread && order.is_in_this_block(volatile_reader);
        if (!changes || !has_read || order.may_hold_lock()) return {};
        const Access other = std::exchange(volatile_updater, access);
        return order.precedes(other) ? Race{} : Race{other, true, Problem::VolatileUpdate};
    }

    Race write(const Access& access, bool changes, const Order& order) {
        if (access.is_atomic()) {
            const Race race = changes ? race_of_atomic(access, order) : Race{};
            atomic_writer = access;
            return race;
        }
        if (!changes) {
            repeater = access;
            return {};
        }
        const Race race = race_of_change(access, order);
        writer = access;
        repeater = {};
        return race;
    }

    // Each block has shared memory of its own.
    void forget_other_blocks(const Order& order) {
        for (Access* each : {&writer, &repeater, &atomic_writer, readers, readers + 1, &volatile_updater})
            if (!order.is_in_this_block(*each)) *each = {};
    }

private:
    // Tell whether the thread of `access` has read the word since an earlier write.
    bool has_read_since(const Access& earlier, const Access& access, const Order& order) const {
        return std::any_of(readers, readers + 2, [&](const Access& reader) {
            const bool is_between = earlier.time < reader.time && reader.time < access.time;
            return is_between && reader.thread == access.thread && order.is_in_this_block(reader);
        });
    }

    Race race_with_reader(const Order& order) const {
        for (const Access& reader : readers)
            if (!order.precedes(reader)) return {reader, false};
        return {};
    }

    Race race_of_change(const Access& access, const Order& order) const {
        Access latest = {};
        for (const Access& other : {writer, repeater, atomic_writer})
            if (!order.precedes(other) && other.time > latest.time) latest = other;
        if (!latest.time) return race_with_reader(order);
        return {latest, true, has_read_since(writer, access, order) ? Problem::LostUpdate : Problem::Race};
    }

    Race race_of_atomic(const Access& access, const Order& order) const {
        if (!order.precedes(repeater)) return {repeater, true};
        if (access.atomic == Atomic::Counts) return race_with_reader(order);
        const bool both_overwrite = access.atomic == Atomic::Overwrites && atomic_writer.atomic == Atomic::Overwrites;
        if (both_overwrite && !order.precedes(atomic_writer) && has_read_since(atomic_writer, access, order))
            return {atomic_writer, true, Problem::LostUpdate};
        return {};
    }
};

class Histories {
public:
    // Return nothing for a new word once memory is used up. Short accesses count apart from whole words.
    History* of(uint64_t address, unsigned size) {
        const uint64_t word = size == 4 ? address / 4 : address | 1ull << 63, number = word / words_per_chunk;
        if (number != last_number_) {
            const auto found = chunks_.find(number);
            if (found == chunks_.end() && chunks_.size() == most_chunks) return nullptr;
            last_ = found == chunks_.end() ? &chunks_[number] : &found->second;
            last_number_ = number;
        }
        return last_->words + word % words_per_chunk;
    }

    // Touching new memory costs about as much as this many accesses.
    uint64_t cost() const { return chunks_.size() * 4 * words_per_chunk; }

private:
    static constexpr unsigned words_per_chunk = 16, most_chunks = 1 << 17;
    struct Chunk {
        History words[words_per_chunk];
    };

    std::unordered_map<uint64_t, Chunk> chunks_;
    uint64_t last_number_ = 0;
    Chunk* last_ = nullptr;
};
