#include <cooperative_groups.h>
namespace cg = cooperative_groups;

constexpr int kThreads = 64;

// Each block reads the shared memory of the next block in its cluster.
__device__ void take_from_neighbour(const int* mine, int* theirs) {
  __shared__ int staged[kThreads];
  cg::cluster_group cluster = cg::this_cluster();
  const int i = blockIdx.x * kThreads + threadIdx.x;
  staged[threadIdx.x] = mine[i];
  cluster.sync();
  theirs[i] = cluster.map_shared_rank(&staged[0], (cluster.block_rank() + 1) % cluster.num_blocks())[threadIdx.x];
  cluster.sync();  // A block's shared memory must outlive its readers.
}

__global__ void __cluster_dims__(4, 1, 1) fixed_cluster(const int* mine, int* theirs) {
  take_from_neighbour(mine, theirs);
}

__global__ void any_cluster(const int* mine, int* theirs) { take_from_neighbour(mine, theirs); }
