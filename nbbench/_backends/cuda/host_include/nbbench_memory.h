// Follows the memory that a launcher allocates. In a checked run it is poisoned, since a recycled block may
// hold the right answer.
#pragma once

#include "nbbench_streams.h"

namespace nbbench {

// The blocks that the running call has allocated and still holds. A map would slow every compile.
constexpr int MOST_NEW_BLOCKS = 4096;
static struct { void* address; size_t bytes; } new_blocks[MOST_NEW_BLOCKS];
static int new_block_count;

static void note_release(void* address) {
    for (int i = 0; running.call && i < new_block_count; ++i) {
        if (new_blocks[i].address != address) continue;
        running.call->tally->held -= new_blocks[i].bytes;
        new_blocks[i] = new_blocks[--new_block_count];
        return;
    }
}

static void note_allocation(void* address, size_t bytes, cudaStream_t stream) {
    if (!address || !running.call) return;
    Tally& tally = *running.call->tally;
    if (new_block_count < MOST_NEW_BLOCKS) new_blocks[new_block_count++] = {address, bytes};
    tally.held += bytes;
    if (tally.held > tally.peak) tally.peak = tally.held;
    if (running.call->poison < 0) return;
    // In a user's graph, the fill would be replayed and timed.
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    if (cudaStreamIsCapturing(stream, &capture) != cudaSuccess || capture != cudaStreamCaptureStatusNone) return;
    __real_cudaMemsetAsync(address, running.call->poison, bytes, stream);
    // The block may be used on another stream next.
    __real_cudaStreamSynchronize(stream);
}

static cudaError_t allocated(cudaError_t status, void** address, size_t bytes) {
    if (status == cudaSuccess) note_allocation(*address, bytes, running.call ? running.call->stream : 0);
    return status;
}

static cudaError_t allocated_on(cudaStream_t stream, cudaError_t status, void** address, size_t bytes) {
    if (status == cudaSuccess) note_allocation(*address, bytes, stream);
    return note(status, "an allocation failed with");
}

}  // namespace nbbench

NBBENCH_WRAP(cudaMalloc, void** address, size_t bytes) {
    return nbbench::allocated(__real_cudaMalloc(address, bytes), address, bytes);
}

NBBENCH_WRAP(cudaMallocPitch, void** address, size_t* pitch, size_t width, size_t height) {
    const cudaError_t status = __real_cudaMallocPitch(address, pitch, width, height);
    return status == cudaSuccess ? nbbench::allocated(status, address, *pitch * height) : status;
}

NBBENCH_WRAP(cudaMalloc3D, cudaPitchedPtr* block, cudaExtent extent) {
    const cudaError_t status = __real_cudaMalloc3D(block, extent);
    return status == cudaSuccess ? nbbench::allocated(status, &block->ptr, block->pitch * extent.height * extent.depth) : status;
}

NBBENCH_WRAP(cudaMallocManaged, void** address, size_t bytes, unsigned flags) {
    nbbench::shares_memory = true;
    return nbbench::allocated(__real_cudaMallocManaged(address, bytes, flags), address, bytes);
}

NBBENCH_WRAP(cudaMallocAsync, void** address, size_t bytes, cudaStream_t stream) {
    stream = nbbench::for_work(stream);
    return nbbench::allocated_on(stream, __real_cudaMallocAsync(address, bytes, stream), address, bytes);
}

NBBENCH_WRAP(cudaMallocFromPoolAsync, void** address, size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
    stream = nbbench::for_work(stream);
    return nbbench::allocated_on(stream, __real_cudaMallocFromPoolAsync(address, bytes, pool, stream), address, bytes);
}

NBBENCH_WRAP(cudaFree, void* address) {
    nbbench::for_work(0);
    nbbench::note_release(address);
    return nbbench::note(__real_cudaFree(address), "cudaFree failed with");
}

NBBENCH_WRAP(cudaFreeAsync, void* address, cudaStream_t stream) {
    nbbench::note_release(address);
    return nbbench::note(__real_cudaFreeAsync(address, nbbench::for_work(stream)), "cudaFreeAsync failed with");
}

// For a function that makes memory which both the host and the device can reach.
#define NBBENCH_WRAP_SHARING(name, Result, parameters, arguments) \
    extern "C" Result __real_##name parameters;                   \
    extern "C" Result __wrap_##name parameters {                  \
        nbbench::shares_memory = true;                            \
        return __real_##name arguments;                           \
    }

NBBENCH_WRAP_SHARING(cudaMallocHost, cudaError_t, (void** address, size_t n), (address, n))
NBBENCH_WRAP_SHARING(cudaHostAlloc, cudaError_t, (void** address, size_t n, unsigned flags), (address, n, flags))
NBBENCH_WRAP_SHARING(cudaHostRegister, cudaError_t, (void* address, size_t n, unsigned flags), (address, n, flags))
// The compiler calls this for each __managed__ variable.
NBBENCH_WRAP_SHARING(__cudaRegisterManagedVar, void, (void** module, void** host, char* device, const char* name, int ext, size_t n, int constant, int global), (module, host, device, name, ext, n, constant, global))

#undef NBBENCH_WRAP
#undef NBBENCH_WRAP_SHARING
