#include <numeric>
#include <vector>

#define FULL_MASK 0xffffffffu
#define KERNEL extern "C" __global__ void
#define RESTRICT __restrict__

static __device__ __inline__ int warp_scan(int value) {
    for (int offset = 1; offset < warpSize; offset *= 2) {
        int below = __shfl_up_sync(FULL_MASK, value, offset);
        if (threadIdx.x % warpSize >= offset) value += below;
    }
    return value;
}

KERNEL scan_blocks(const int* RESTRICT values, int* RESTRICT sums, int* RESTRICT totals, int n) {
    __shared__ int warp_totals[32];
    int i = blockIdx.x * blockDim.x + threadIdx.x, warp = threadIdx.x / 32;
    int sum = warp_scan(i < n ? values[i] : 0);
    if (threadIdx.x % 32 == 31) warp_totals[warp] = sum;
    __syncthreads();
    for (int w = 0; w < warp; ++w) sum += warp_totals[w];
    if (i < n) sums[i] = sum;
    if (totals != NULL && threadIdx.x == blockDim.x - 1) totals[blockIdx.x] = sum;
}

KERNEL add_offsets(int* RESTRICT sums, const int* RESTRICT offsets, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (blockIdx.x > 0 && i < n) sums[i] += offsets[blockIdx.x - 1];
}

std::vector<int> reference(std::vector<int> values) {
    std::partial_sum(values.begin(), values.end(), values.begin());
    return values;
}
