#include <cooperative_groups.h>

using namespace cooperative_groups;

__device__ void relax(const grid_group& grid, const float* from, float* to, int n) {
  for (int i = grid.thread_rank(); i < n; i += grid.size())
    to[i] = 0.5f * (from[(i + n - 1) % n] + from[(i + 1) % n]);
  grid.sync();
}

extern "C" {
__global__ void jacobi(float* u, float* scratch, int n, int pairs) {
  grid_group grid = this_grid();
  for (int pair = 0; pair < pairs; ++pair) {
    relax(grid, u, scratch, n);
    relax(grid, scratch, u, n);
  }
}

cudaError_t launch(void** arguments) { return cudaLaunchCooperativeKernel((void*)jacobi, 4, 64, arguments); }
}
