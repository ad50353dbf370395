#include <cuda_fp16.h>
#include <stdint.h>

// No swizzle, and 128 bytes from one 8 x 8 core matrix to the next.
__device__ static inline uint64_t describe(const void* tile) {
    uint64_t address = __cvta_generic_to_shared(tile);
    return (address & 0x3FFFF) >> 4 | uint64_t{128 >> 4} << 16 | uint64_t{128 >> 4} << 32;
}

// d (64 x 8) = a (64 x 16) times the transpose of b (8 x 16), by one warp group.
extern "C" __global__ void __launch_bounds__(128) wgmma_tile(const half* a, const half* b, float* d) {
    __shared__ alignas(128) half tile[2][8][8];
    const int t = threadIdx.x;
    tile[t % 16 / 8][t / 16][t % 8] = b[t];
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();

    const int row = t / 32 * 16 + t % 32 / 4, pair = t % 4;
    const uint32_t* pairs = reinterpret_cast<const uint32_t*>(a);
    uint32_t a0 = pairs[row * 8 + pair], a1 = pairs[(row + 8) * 8 + pair];
    uint32_t a2 = pairs[row * 8 + pair + 4], a3 = pairs[(row + 8) * 8 + pair + 4];
    float d0 = 0, d1 = 0, d2 = 0, d3 = 0;
    asm volatile(
        "{\n"
        ".reg .pred accumulate;\n"
        "setp.ne.b32 accumulate, %9, 0;\n"
        "wgmma.fence.sync.aligned;\n"
        "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, %8, accumulate, 1, 1, 0;\n"
        "wgmma.commit_group.sync.aligned;\n"
        "wgmma.wait_group.sync.aligned 0;\n"
        "}\n"
        : "+f"(d0), "+f"(d1), "+f"(d2), "+f"(d3)
        : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "l"(describe(tile)), "r"(1)
        : "memory");
    d[row * 8 + 2 * pair] = d0;
    d[row * 8 + 2 * pair + 1] = d1;
    d[(row + 8) * 8 + 2 * pair] = d2;
    d[(row + 8) * 8 + 2 * pair + 1] = d3;
}
