// What passes between the tracer and Python. abi.py mirrors all of it.
#pragma once

#include <stdint.h>

// A margin is memory beside an array, which no kernel may touch.
enum class Space : uint32_t { Ignored, Global, ReadOnly, Variable, Shared, Margin };

// It reaches to the start of the next one.
struct Range {
    uint64_t start;
    Space space;
    // If not 0, a GPU may put this variable at any multiple of it.
    uint32_t alignment;
};

// A site is an address in the traced library's code, and the block and the thread are ranks.
struct Actor {
    uint64_t block;
    uint32_t thread, site, is_write, is_atomic;
};

enum class Problem : uint32_t {
    Overrun, Wild, Misaligned, MisalignedStruct, Race, LostUpdate, VolatileUpdate,
    UnsureAlignment, SwapWithoutRetry, SkippedBarrier
};

struct Fault {
    Problem problem;
    uint32_t size;
    uint64_t address;
    Actor actor, other;
    // Of the barrier that the block has last passed.
    const char* barrier_file;
    uint32_t barrier_line;
};

// The phase counts the barriers that the block has passed, and the meetings of this thread's lanes.
struct Event {
    uint64_t address;
    uint32_t site, block, barriers, meetings;
    uint16_t thread;
    uint8_t size, is_write, is_atomic, is_shared;
};

struct SiteCount {
    uint32_t site, accesses;
};

constexpr unsigned max_threads = 1024, most_faults = 16, most_sites = 4096;

// This lies in memory that the child shares with its parent.
struct Report {
    uint32_t fault_count, event_count, blocks_finished, blocks_recorded;
    // Set while the child tries an address that may end it.
    uint32_t is_probing;
    Fault probe, faults[most_faults];
    SiteCount sites[most_sites];
};

struct Request {
    const Range* ranges;
    const uint64_t* first_blocks;
    uint64_t range_count, first_block_count, block_count;
    uint64_t library;
    // After `enough` accesses no further block starts, except the first ones. At `limit` the trace ends.
    uint64_t enough, limit;
    Event* events;
    // Events come from two of the first blocks, from the others until there are enough, and from about so many
    // visits of each thread to a site.
    uint64_t most_events, enough_events, most_visits;
    Report* report;
};
