#include "detail/interval.hpp"

#include <memory>
#include <stdexcept>

#ifndef STRIDED
#define STRIDED 0
#endif

namespace geo {
inline namespace v2 {
namespace kernels {

#if STRIDED
__global__ void clamp(const float* x, float* y, float low, int n) {
  const detail::Interval<float> interval(low);
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] = interval(x[i]);
}
#else
__global__ void clamp(const float* x, float* y, float low, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = detail::Interval<float>{low}(x[i]);
}
#endif

#ifdef GEO_WITH_TRACING
__global__ void trace(tracing::Buffer* buffer) { buffer->mark(); }
#endif

#if 0
__global__ void unfinished(float* y) { it's not done yet
#endif

}  // namespace kernels

class Clamper final {
 public:
  explicit Clamper(int n) : n_(n) {
    if (n < 0) throw std::invalid_argument("n");
  }
  void operator()(const float* x, float* y) const { kernels::clamp<<<(n_ + 255) / 256, 256>>>(x, y, 0, n_); }

 private:
  int n_;
  std::unique_ptr<float[]> staging_;
};

}  // namespace v2
}  // namespace geo
