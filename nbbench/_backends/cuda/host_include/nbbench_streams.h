// Moves a launcher's work from the default stream to the timed one, and spares it a wait at its end.
//
// The linker sends the runtime's functions through the wrappers below. nvcc.py reads their names here,
// and in nbbench_memory.h.
// What has no wrapper, such as cuBLAS, stays on the default stream. That takes turns with the timed one.
#pragma once

#include <cuda_runtime.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

namespace nbbench {

// launchers.py has the same layouts.
struct Tally {
    long long held, peak;
};

struct Call {
    cudaStream_t stream;
    // Set once a call has shown that nothing follows its waits.
    int skips_last_wait;
    char error[500];
    // The byte to fill new memory with, or -1.
    int poison;
    Tally* tally;
};

// A host that is busy for longer after its last wait is working on the results.
constexpr double LONGEST_END_S = 30e-6;

struct Running {
    Call* call;
    bool has_waited, owes_wait, has_worked_after_wait;
    double waited_until;
};

static Running running;
// Such streams rely on taking turns with the real default stream, and on the wait that joins them.
static bool has_own_streams;
// With pinned or managed memory, the host may read a result after a wait, or write the next call's input.
static bool shares_memory;

static bool needs_its_waits() { return has_own_streams || shares_memory; }

static double now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static void fail(const char* what, const char* why) {
    if (running.call && !running.call->error[0])
        snprintf(running.call->error, sizeof running.call->error, "%s %s", what, why);
}

// The launcher may ignore an error, or clear it.
static cudaError_t note(cudaError_t status, const char* what) {
    if (status != cudaSuccess && status != cudaErrorNotReady) {
        char text[300];
        snprintf(text, sizeof text, "%s: %s", cudaGetErrorName(status), cudaGetErrorString(status));
        fail(what, text);
    }
    return status;
}

static void begin(Call* call) {
    cudaGetLastError();
    call->error[0] = 0;
    running = {call};
}

// Only this shows a library's work after a wait.
static bool is_idle() {
    return cudaStreamQuery(running.call->stream) != cudaErrorNotReady && cudaStreamQuery(0) != cudaErrorNotReady;
}

static void end() {
    int& skips = running.call->skips_last_wait;
    if (running.has_worked_after_wait || needs_its_waits()) skips = false;
    else if (running.has_waited && !skips) skips = now() - running.waited_until < LONGEST_END_S && is_idle();
    note(cudaGetLastError(), "a CUDA call failed with");
    running = {};
}

static bool is_ours(cudaStream_t stream) {
    return running.call && (!stream || stream == cudaStreamLegacy || stream == running.call->stream);
}

static cudaError_t wait_for_device();

// Comes before any work. Returns the stream to put it on.
static cudaStream_t for_work(cudaStream_t stream) {
    if (running.owes_wait) wait_for_device();
    running.owes_wait = false;
    running.has_worked_after_wait |= running.has_waited;
    if (running.call && !is_ours(stream)) has_own_streams = true;
    return is_ours(stream) && !has_own_streams ? running.call->stream : stream;
}

// A graph would read the host's memory once the launcher has let go of it. The hot time then does without one.
static cudaStream_t for_copy(cudaStream_t stream, cudaMemcpyKind kind) {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    if (running.call && kind != cudaMemcpyDeviceToDevice) cudaStreamIsCapturing(running.call->stream, &capture);
    if (capture != cudaStreamCaptureStatusNone) fail("it copies from or to the host,", "so it cannot be part of a graph");
    return for_work(stream);
}

static cudaError_t wait() {
    const bool skips = running.call->skips_last_wait && !needs_its_waits();
    const cudaError_t status = skips ? cudaSuccess : wait_for_device();
    running.owes_wait = skips;
    running.has_waited = true;
    running.waited_until = now();
    return status;
}

// What was moved to the timed stream so far must come before the new stream's work.
static void before_new_stream() {
    if (running.call && !has_own_streams) wait_for_device();
    has_own_streams = true;
}

}  // namespace nbbench

#define NBBENCH_WRAP(name, ...)                         \
    extern "C" cudaError_t __real_##name(__VA_ARGS__);  \
    extern "C" cudaError_t __wrap_##name(__VA_ARGS__)
#define NBBENCH_LIST(...) __VA_ARGS__
// For a function whose last parameter is its stream.
#define NBBENCH_WRAP_WORK(name, what, parameters, arguments)                                               \
    NBBENCH_WRAP(name, NBBENCH_LIST parameters, cudaStream_t stream) {                                     \
        return nbbench::note(__real_##name(NBBENCH_LIST arguments, nbbench::for_work(stream)), what " failed with"); \
    }
// For one that has no stream, but needs earlier work to be done.
#define NBBENCH_WRAP_BLOCKING(name, parameters, arguments)                   \
    NBBENCH_WRAP(name, NBBENCH_LIST parameters) {                            \
        nbbench::for_work(0);                                                \
        return nbbench::note(__real_##name arguments, #name " failed with"); \
    }
#define NBBENCH_WRAP_CREATION(name, parameters, arguments) \
    NBBENCH_WRAP(name, NBBENCH_LIST parameters) {          \
        nbbench::before_new_stream();                      \
        return __real_##name arguments;                    \
    }

#if CUDART_VERSION >= 13000
NBBENCH_WRAP_WORK(__cudaLaunchKernel, "a launch", (cudaKernel_t f, dim3 g, dim3 b, void** a, size_t s), (f, g, b, a, s))
#endif
NBBENCH_WRAP_WORK(cudaLaunchKernel, "a launch", (const void* f, dim3 g, dim3 b, void** a, size_t s), (f, g, b, a, s))
NBBENCH_WRAP_WORK(cudaLaunchCooperativeKernel, "a launch", (const void* f, dim3 g, dim3 b, void** a, size_t s), (f, g, b, a, s))
NBBENCH_WRAP_WORK(cudaGraphLaunch, "a graph's launch", (cudaGraphExec_t graph), (graph))
NBBENCH_WRAP_WORK(cudaMemsetAsync, "a memset", (void* to, int byte, size_t n), (to, byte, n))
NBBENCH_WRAP_WORK(cudaEventRecord, "cudaEventRecord", (cudaEvent_t event), (event))
NBBENCH_WRAP_BLOCKING(cudaEventQuery, (cudaEvent_t event), (event))
NBBENCH_WRAP_BLOCKING(cudaEventElapsedTime, (float* ms, cudaEvent_t first, cudaEvent_t last), (ms, first, last))
NBBENCH_WRAP_BLOCKING(cudaMemcpyToSymbol, (const void* to, const void* from, size_t n, size_t at, cudaMemcpyKind k), (to, from, n, at, k))
NBBENCH_WRAP_BLOCKING(cudaMemcpyFromSymbol, (void* to, const void* from, size_t n, size_t at, cudaMemcpyKind k), (to, from, n, at, k))
NBBENCH_WRAP_CREATION(cudaStreamCreate, (cudaStream_t* stream), (stream))
NBBENCH_WRAP_CREATION(cudaStreamCreateWithFlags, (cudaStream_t* stream, unsigned flags), (stream, flags))
NBBENCH_WRAP_CREATION(cudaStreamCreateWithPriority, (cudaStream_t* stream, unsigned flags, int rank), (stream, flags, rank))

NBBENCH_WRAP(cudaLaunchKernelExC, const cudaLaunchConfig_t* given, const void* function, void** arguments) {
    cudaLaunchConfig_t config = *given;
    config.stream = nbbench::for_work(config.stream);
    return nbbench::note(__real_cudaLaunchKernelExC(&config, function, arguments), "a launch failed with");
}

NBBENCH_WRAP(cudaMemcpyAsync, void* to, const void* from, size_t count, cudaMemcpyKind kind, cudaStream_t stream) {
    return nbbench::note(__real_cudaMemcpyAsync(to, from, count, kind, nbbench::for_copy(stream, kind)), "a copy failed with");
}

NBBENCH_WRAP(cudaMemcpyToSymbolAsync, const void* to, const void* from, size_t count, size_t at, cudaMemcpyKind kind, cudaStream_t stream) {
    return nbbench::note(__real_cudaMemcpyToSymbolAsync(to, from, count, at, kind, nbbench::for_copy(stream, kind)), "a copy failed with");
}

// On the device's own memory, these two do not wait.
NBBENCH_WRAP(cudaMemset, void* to, int byte, size_t count) {
    cudaPointerAttributes memory;
    if (cudaPointerGetAttributes(&memory, to) == cudaSuccess && memory.type == cudaMemoryTypeDevice)
        return __wrap_cudaMemsetAsync(to, byte, count, 0);
    nbbench::for_work(0);
    return nbbench::note(__real_cudaMemset(to, byte, count), "a memset failed with");
}

NBBENCH_WRAP(cudaMemcpy, void* to, const void* from, size_t count, cudaMemcpyKind kind) {
    if (kind == cudaMemcpyDeviceToDevice) return __wrap_cudaMemcpyAsync(to, from, count, kind, 0);
    nbbench::for_work(0);
    return nbbench::note(__real_cudaMemcpy(to, from, count, kind), "a copy failed with");
}

NBBENCH_WRAP(cudaDeviceSynchronize, void) {
    return nbbench::running.call ? nbbench::wait() : __real_cudaDeviceSynchronize();
}

NBBENCH_WRAP(cudaStreamSynchronize, cudaStream_t stream) {
    if (!nbbench::running.call) return __real_cudaStreamSynchronize(stream);
    // Another stream's work would be over, untimed, before the gate opens.
    nbbench::has_own_streams |= !nbbench::is_ours(stream);
    return nbbench::wait();
}

static cudaError_t nbbench::wait_for_device() { return __real_cudaDeviceSynchronize(); }

#undef NBBENCH_LIST
#undef NBBENCH_WRAP_WORK
#undef NBBENCH_WRAP_BLOCKING
#undef NBBENCH_WRAP_CREATION
