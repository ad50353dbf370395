#include <cuda_runtime.h>
#include <string.h>

enum { RADIUS = 3, TAPS = 2 * RADIUS + 1 };

__constant__ float c_taps[TAPS];
__device__ float d_offset = 0.0f;
static __constant__ float c_signs[2] = {1.0f, -1.0f};

extern "C" void setTaps(const float *taps) { cudaMemcpyToSymbol(c_taps, taps, sizeof(c_taps)); }

__global__ void convolve(const float *signal, float *result, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float sum = 0;
    for (int k = -RADIUS; k <= RADIUS; k++)
        if (i + k >= 0 && i + k < n) sum += signal[i + k] * c_taps[RADIUS - k];
    result[i] = sum * c_signs[i % 2] + d_offset;
}
