// Doubles a matrix. Each block fetches its tile with one bulk copy.
#include <cuda.h>

constexpr int ROWS = 16, COLUMNS = 32;

__global__ void double_tiles(const __grid_constant__ CUtensorMap tiles, float* y, int width) {
    __shared__ alignas(128) float tile[ROWS][COLUMNS];
    __shared__ alignas(8) unsigned long long arrival;
    const unsigned barrier = __cvta_generic_to_shared(&arrival), target = __cvta_generic_to_shared(tile);
    const int left = blockIdx.x * COLUMNS, top = blockIdx.y * ROWS;
    const bool is_first = threadIdx.x == 0 && threadIdx.y == 0;
    if (is_first) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier) : "memory");
        asm volatile("fence.proxy.async;" ::: "memory");
    }
    __syncthreads();
    if (is_first) {
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "n"(sizeof tile) : "memory");
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                     ::"r"(target), "l"(&tiles), "r"(left), "r"(top), "r"(barrier) : "memory");
    }
    for (unsigned is_there = 0; !is_there;)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(is_there) : "r"(barrier) : "memory");
    y[(top + threadIdx.y) * width + left + threadIdx.x] = 2 * tile[threadIdx.y][threadIdx.x];
}
