// The tracer. g++ -fsanitize=thread puts a call before each memory access, and this stands in for its runtime.
//
// A trace runs in a forked child, so it changes no array, and a wild pointer ends only the child.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "races.h"
#include "recorder.h"
#include "swaps.h"

namespace {

const Request* request;
Order order;
Histories histories;
Recorder recorder;
Swaps swaps;
uint64_t accesses, block, blocks_begun, next_in_line;
Atomic atomic;
const char* barrier_file;
uint32_t barrier_line;

// The call comes before the store, so whether a write changes anything shows only later.
struct PendingWrite {
    uint64_t address;
    Access access;
    bool is_shared, is_volatile;
    std::vector<char> before;
} pending;

Actor actor_of(const Access& access, bool is_write) {
    return {order.block_of(access), access.thread, access.site, is_write, access.is_atomic()};
}

void report(Fault fault) {
    fault.barrier_file = barrier_file, fault.barrier_line = barrier_line;
    Report& all = *request->report;
    const auto is_alike = [&](const Fault& each) {
        return each.problem == fault.problem && each.actor.site == fault.actor.site;
    };
    if (std::any_of(all.faults, all.faults + all.fault_count, is_alike)) return;
    // The last place always has the latest, which may be the one that ends the trace.
    all.fault_count = std::min(all.fault_count + 1, most_faults);
    all.faults[all.fault_count - 1] = fault;
}

template <class Judge>
void look_for_races(uint64_t address, unsigned size, const Access& access, bool is_write, bool is_shared, Judge judge) {
    const unsigned step = (address | size) % 4 ? 1 : 4;
    for (unsigned offset = 0; offset < size; offset += step) {
        History* const history = histories.of(address + offset, step);
        if (!history) continue;
        if (is_shared) history->forget_other_blocks(order);
        if (const Race race = judge(*history, offset, step); race.other.time) {
            const Actor other = actor_of(race.other, race.other_is_write);
            report({race.problem, step, address + offset, actor_of(access, is_write), other});
        }
    }
}

void finish_write() {
    if (pending.before.empty()) return;
    const auto judge = [](History& history, unsigned offset, unsigned size) {
        const bool differs = memcmp(&pending.before[offset], (char*)pending.address + offset, size);
        if (pending.is_volatile) return history.write_volatile(pending.access, differs, order);
        // On a GPU, shared memory starts with any contents.
        return history.write(pending.access, differs || (pending.is_shared && !history.writer.time), order);
    };
    look_for_races(pending.address, pending.before.size(), pending.access, true, pending.is_shared, judge);
    pending.before.clear();
}

[[noreturn]] void end_trace() {
    finish_write();
    _exit(0);
}

const Range& range_at(uint64_t address) {
    const auto is_before = [](uint64_t own, const Range& range) { return own < range.start; };
    return std::upper_bound(request->ranges, request->ranges + request->range_count, address, is_before)[-1];
}

Space space_at(uint64_t address) { return range_at(address).space; }

// End the trace unless the access may go ahead.
void check_address(Fault fault, Space first, Space last, unsigned alignment) {
    Report& all = *request->report;
    const bool is_overrun = first == Space::Margin || last == Space::Margin;
    all.probe = fault;
    all.probe.problem = is_overrun ? Problem::Overrun : Problem::Wild;
    if (is_overrun) {
        report(fault);
        if (fault.actor.is_write) end_trace();
    }
    if (is_overrun || first == Space::Global) {
        *(volatile uint32_t*)&all.is_probing = true;
        (void)*(volatile char*)fault.address;
        *(volatile uint32_t*)&all.is_probing = false;
    }
    if (fault.address % alignment) {
        fault.problem = Problem::Misaligned;
        report(fault);
        end_trace();
    }
}

// A GPU moves 1, 2, 4, 8 or 16 bytes at once, and a larger struct in words.
void record(uint64_t address, unsigned size, const Access& access, bool is_write, bool is_shared, bool is_whole) {
    const uint8_t step = is_whole ? size : (address | size) % 4 ? 1 : 4;
    for (unsigned offset = 0; offset < size; offset += step)
        recorder.record(*request, {address + offset, access.site, 0, 0, 0, access.thread, step, is_write, access.is_atomic(), is_shared});
}

enum Manner { Plain, Volatile, Pieces };

void see(const void* pointer, unsigned size, bool is_write, Manner manner, const void* caller) {
    // A library's initialisers run in the parent, as it loads.
    if (!blocks_begun || !size) return;
    if (++accesses > request->limit) end_trace();
    // A copy of a struct announces its write and its read before it does either.
    if (is_write) finish_write();
    const uint64_t address = uint64_t(pointer);
    const Range& range = range_at(address);
    const Space space = range.space;
    if (space == Space::Ignored) return;
    const uint32_t site = uint64_t(caller) - request->library - 1;
    const Access access{++order.now, site, uint16_t(order.thread), atomic};
    const bool is_atomic = access.is_atomic();
    const Fault fault{Problem::Overrun, size, address, {block, access.thread, site, is_write, is_atomic}, {}};
    // g++ calls a pair of doubles one access of 16 bytes, though it need be aligned only to 8.
    const unsigned alignment = manner == Pieces ? 1 : std::min(size, 8u);
    check_address(fault, space, space_at(address + size - 1), alignment);
    if (space == Space::Margin) return;
    if (range.alignment && alignment > range.alignment) report({Problem::UnsureAlignment, size, address, fault.actor});
    if (is_atomic) swaps.see_atomic(address, order.thread);
    const bool is_shared = space == Space::Shared;
    if (space != Space::Variable && !(is_atomic && is_write))
        record(address, size, access, is_write, is_shared, manner != Pieces);
    if (is_atomic || manner == Volatile) order.signal(is_atomic, is_write);
    if (space == Space::ReadOnly) return;
    if (is_write) {
        pending.address = address, pending.access = access, pending.is_shared = is_shared;
        pending.is_volatile = manner == Volatile;
        pending.before.assign((const char*)pointer, (const char*)pointer + size);
    } else {
        if (address < pending.address + pending.before.size() && pending.address < address + size) finish_write();
        const auto judge = [&](History& history, unsigned, unsigned) {
            if (manner != Volatile) return history.read(access, order);
            history.volatile_reader = access;
            return Race{};
        };
        look_for_races(address, size, access, false, is_shared, judge);
    }
}

}  // namespace

#define EXPORT extern "C" __attribute__((visibility("default")))
#define CALLBACK(name, size, is_write, manner) \
    EXPORT void __tsan_##name##size(void* address) { see(address, size, is_write, manner, __builtin_return_address(0)); }
#define CALLBACKS(size)                            \
    CALLBACK(read, size, false, Plain)             \
    CALLBACK(write, size, true, Plain)             \
    CALLBACK(volatile_read, size, false, Volatile) \
    CALLBACK(volatile_write, size, true, Volatile)

CALLBACKS(1)
CALLBACKS(2)
CALLBACKS(4)
CALLBACKS(8)
CALLBACKS(16)
EXPORT void __tsan_read_range(void* address, size_t size) { see(address, size, false, Pieces, __builtin_return_address(0)); }
EXPORT void __tsan_write_range(void* address, size_t size) { see(address, size, true, Pieces, __builtin_return_address(0)); }

// -fsanitize=alignment calls this for the members of a misaligned vector, which the callbacks above see one by one.
struct TypeMismatch {
    const char* file;
    uint32_t line, column;
    const void* type;
    uint8_t log_alignment;
};
EXPORT void __ubsan_handle_type_mismatch_v1(const TypeMismatch* mismatch, uint64_t address) {
    if (!blocks_begun || space_at(address) == Space::Ignored) return;
    const uint32_t site = uint64_t(__builtin_return_address(0)) - request->library - 1;
    report({Problem::MisalignedStruct, 1u << mismatch->log_alignment, address, {block, order.thread, site}, {}});
}

EXPORT void __tsan_vptr_update(void*, void*) {}
EXPORT void __tsan_init() {}

EXPORT bool nbbench_trace_next_block(uint64_t* rank) {
    finish_write();
    if (const auto swap = swaps.given_up()) report(*swap);
    barrier_file = nullptr, barrier_line = 0;
    request->report->blocks_finished = blocks_begun;
    const uint64_t *first = request->first_blocks, *end = first + request->first_block_count;
    if (blocks_begun < request->first_block_count) {
        block = first[blocks_begun];
    } else {
        while (std::count(first, end, next_in_line)) ++next_in_line;
        if (next_in_line >= request->block_count || accesses + histories.cost() > request->enough) return false;
        block = next_in_line++;
    }
    ++blocks_begun;
    order.begin_block(*rank = block);
    recorder.begin_block(*request);
    return true;
}

EXPORT void nbbench_trace_thread(unsigned rank) {
    finish_write();
    order.thread = rank;
}

EXPORT void nbbench_trace_barrier(const char* file, int line, bool has_all_threads) {
    finish_write();
    barrier_file = file, barrier_line = line;
    if (file && !has_all_threads) report({Problem::SkippedBarrier, 0, 0, {block}});
    order.pass_barrier();
    recorder.pass_barrier();
}

EXPORT void nbbench_trace_lanes_meet(unsigned lanes) {
    finish_write();
    order.meet(lanes);
    recorder.meet(order.thread / 32, lanes);
}

EXPORT void nbbench_trace_fence() {
    finish_write();
    order.pass_fence();
}

EXPORT void nbbench_trace_atomic(Atomic kind) { atomic = kind; }

// Return what a swap that would succeed is to find in its word, which `held` so far.
EXPORT uint64_t nbbench_trace_swap(const void* word, uint64_t held) {
    const uint32_t site = uint64_t(__builtin_return_address(0)) - request->library - 1;
    const Access access{++order.now, site, uint16_t(order.thread), Atomic::Other};
    const Fault swap{Problem::SwapWithoutRetry, 0, uint64_t(word), {block, access.thread, site, true, true}};
    return swaps.value_to_lose_to(swap, held, access, order).value_or(held);
}

// Return false if no child could be started.
EXPORT bool nbbench_trace(const Request* given, int (*entry)(void*), void* launch) {
    const pid_t child = fork();
    if (child) {
        while (child > 0 && waitpid(child, nullptr, 0) < 0 && errno == EINTR) {}
        return child > 0;
    }
    // The real launch prints and crashes again.
    const int nowhere = open("/dev/null", O_WRONLY);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    prctl(PR_SET_DUMPABLE, 0);
    for (int each : {SIGSEGV, SIGBUS, SIGFPE}) signal(each, _exit);
    request = given;
    entry(launch);
    end_trace();
}
