/* All-pairs gravity, laid out like a vendor's sample:
 * ---------------------------------------------------
 * helpers in a common folder, a timer, and a command line. */
#include <assert.h>
#include <cuda_profiler_api.h>
#include <cuda_runtime.h>

#include <helper_errors.h>
#include <helper_vectors.h>

static const char* sampleName = "Gravity";
const float SOFTENING = 0.01f;

template <int BLOCK_SIZE>
__global__ void accelerate(const float4* bodies, float4* accelerations, uint n) {
  __shared__ float4 tile[BLOCK_SIZE];
  uint i = blockIdx.x * BLOCK_SIZE + threadIdx.x;
  assert(n % BLOCK_SIZE == 0);
  float3 here = make_float3(bodies[i]);
  float3 sum = {0.0f, 0.0f, 0.0f};
  for (uint first = 0; first < n; first += BLOCK_SIZE) {
    tile[threadIdx.x] = bodies[first + threadIdx.x];
    __syncthreads();
#pragma unroll 8
    for (int j = 0; j < BLOCK_SIZE; ++j) {
      float3 r = make_float3(tile[j]) - here;
      float inverse = rsqrtf(dot(r, r) + SOFTENING);
      sum += r * (tile[j].w * inverse * inverse * inverse);
    }
    __syncthreads();
  }
  accelerations[i] = make_float4(sum.x, sum.y, sum.z, 0.0f);
}

int main(int argc, char** argv) {
  printf("[%s] starting\n", sampleName);
  uint n = argc > 1 ? atoi(argv[1]) : 4096;
  float4 *bodies, *accelerations;
  checkCuda(cudaMalloc(reinterpret_cast<void**>(&bodies), n * sizeof(float4)));
  checkCuda(cudaMalloc(reinterpret_cast<void**>(&accelerations), n * sizeof(float4)));
  Timer timer;
  accelerate<64>
      <<<n / 64, 64>>>(bodies, accelerations, n);
  checkCuda(cudaDeviceSynchronize());
  printf("%f s\n", timer.seconds());
}
