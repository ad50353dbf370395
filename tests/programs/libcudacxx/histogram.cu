#include <cuda/atomic>
#include <cuda/std/array>
#include <cuda/std/cstdint>
#include <cuda/std/limits>
#include <cuda/std/span>

#include <cstdint>
#include <iostream>

constexpr int bins = cuda::std::numeric_limits<cuda::std::uint8_t>::max() + 1;

__global__ void histogram(const std::uint8_t* data, std::uint32_t* counts, std::size_t n) {
  __shared__ cuda::std::array<std::uint32_t, bins> local;
  for (int bin = threadIdx.x; bin < bins; bin += blockDim.x) local[bin] = 0;
  __syncthreads();

  cuda::std::span<const std::uint8_t> bytes{data, n};
  for (std::size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < bytes.size(); i += gridDim.x * blockDim.x) {
    cuda::atomic_ref<std::uint32_t, cuda::thread_scope_block> count{local[bytes[i]]};
    count.fetch_add(1, cuda::memory_order_relaxed);
  }
  __syncthreads();

  for (int bin = threadIdx.x; bin < bins; bin += blockDim.x) {
    cuda::atomic_ref<std::uint32_t, cuda::thread_scope_device> count{counts[bin]};
    count.fetch_add(local[bin], cuda::memory_order_relaxed);
  }
}

auto main() -> int try {
  histogram<<<8, 128>>>(nullptr, nullptr, 0);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
}
