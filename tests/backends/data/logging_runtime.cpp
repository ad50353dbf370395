// Takes the place of a few of the CUDA runtime's functions, and writes down what reaches them.
#include <cuda_runtime_api.h>

#include <cstdlib>
#include <string>

static std::string calls;
static cudaStream_t configured;
static unsigned threads;

static cudaError_t logged(const char* name, cudaStream_t stream) {
    calls += name + std::to_string(size_t(stream)) + " ";
    return cudaSuccess;
}

extern "C" {
__attribute__((visibility("default"))) const char* take_calls() {
    static std::string taken;
    taken.swap(calls);
    calls.clear();
    return taken.c_str();
}
unsigned __cudaPushCallConfiguration(dim3, dim3 block, size_t, cudaStream_t stream) {
    configured = stream, threads = block.x;
    return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3*, dim3*, size_t*, cudaStream_t* stream) {
    *stream = configured;
    return cudaSuccess;
}
cudaError_t __cudaLaunchKernel(cudaKernel_t, dim3, dim3, void**, size_t, cudaStream_t stream) {
    return threads > 1024 ? cudaErrorInvalidConfiguration : logged("launch", stream);
}
cudaError_t cudaLaunchKernel(const void*, dim3 grid, dim3 block, void** values, size_t shared, cudaStream_t stream) {
    return __cudaLaunchKernel(nullptr, grid, block, values, shared, stream);
}
cudaError_t cudaMemcpyAsync(void*, const void*, size_t, cudaMemcpyKind, cudaStream_t stream) { return logged("copy", stream); }
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return logged("create", *stream = cudaStream_t(9)); }
cudaError_t cudaMemsetAsync(void*, int, size_t, cudaStream_t stream) { return logged("fill", stream); }
cudaError_t cudaMalloc(void** address, size_t) { return *address = &calls, cudaSuccess; }
cudaError_t cudaMallocHost(void**, size_t) { return cudaSuccess; }
cudaError_t cudaFree(void*) { return cudaSuccess; }
cudaError_t cudaEventElapsedTime(float*, cudaEvent_t, cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return logged("wait", stream); }
cudaError_t cudaDeviceSynchronize() { return logged("wait", 0); }
cudaError_t cudaStreamQuery(cudaStream_t) { return getenv("IS_BUSY") ? cudaErrorNotReady : cudaSuccess; }
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
    *status = getenv("IS_CAPTURING") ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    return cudaSuccess;
}
cudaError_t cudaGetLastError() { return cudaSuccess; }
}
