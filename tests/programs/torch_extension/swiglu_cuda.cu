#include <ATen/cuda/CUDAContext.h>
#include <torch/extension.h>

#include <cuda.h>
#include <cuda_runtime.h>

#include <vector>

#define CHECK_INPUT(x) TORCH_CHECK(x.is_cuda() && x.is_contiguous(), #x " must be a dense CUDA tensor")

using torch::Tensor;
using namespace at;

namespace {

template <typename scalar_t>
__device__ __forceinline__ scalar_t silu(scalar_t z) {
  return z / (scalar_t(1) + std::exp(-z));
}

template <typename scalar_t>
__global__ void swiglu_kernel(
    const scalar_t* __restrict__ gate,
    const scalar_t* __restrict__ up,
    scalar_t* __restrict__ output,
    const int64_t numel) {
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < numel; i += blockDim.x * gridDim.x) {
    output[i] = silu(gate[i]) * up[i];
  }
}

} // namespace

std::vector<Tensor> swiglu(Tensor gate, Tensor up) {
  CHECK_INPUT(gate);
  auto output = torch::empty_like(gate);
  AT_DISPATCH_FLOATING_TYPES(gate.scalar_type(), "swiglu", ([&] {
    swiglu_kernel<scalar_t><<<128, 256, 0, at::cuda::getCurrentCUDAStream()>>>(
        gate.data_ptr<scalar_t>(), up.data_ptr<scalar_t>(), output.data_ptr<scalar_t>(), gate.numel());
  }));
  return {output};
}

TORCH_LIBRARY(layers, m) { m.def("swiglu(Tensor gate, Tensor up) -> Tensor[]"); }

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("swiglu", &swiglu, "SwiGLU (CUDA)");
}
