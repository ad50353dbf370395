#pragma once

#include <algorithm>
#include <cassert>
#include <cstdio>
#include <cublas_v2.h>
#include <cuda_runtime.h>

#define CEIL_DIV(a, b) (((a) + (b)-1) / (b))

// C = alpha * A * B + beta * C. Each thread owns TM rows of one column.
template <const int BM = 32, const int BN = BM, const int BK = 8, const int TM = 4, bool PAD = false>
__global__ void __launch_bounds__((BM * BN) / TM, 1)
    sgemm(int M, int N, int K, float alpha, const float *__restrict__ A, const float *__restrict__ B,
          float beta, float *__restrict__ C) {
  static_assert(BM % TM == 0, "a tile holds whole strips");
  constexpr uint THREADS = BM * BN / TM;
  __shared__ float As[BM][BK + PAD];
  __shared__ float Bs[BK][BN];
  const uint top = blockIdx.y * BM, left = blockIdx.x * BN;
  const uint column = threadIdx.x % BN, strip = threadIdx.x / BN * TM;
  float sums[TM] = {0.0f};

  for (uint k0 = 0; k0 < K; k0 += BK) {
    for (uint i = threadIdx.x; i < BM * BK; i += THREADS)
      As[i / BK][i % BK] = A[(top + i / BK) * K + k0 + i % BK];
    for (uint i = threadIdx.x; i < BK * BN; i += THREADS)
      Bs[i / BN][i % BN] = B[(k0 + i / BN) * N + left + i % BN];
    __syncthreads();
#pragma unroll
    for (uint k = 0; k < BK; ++k)
#pragma unroll
      for (uint m = 0; m < TM; ++m) sums[m] += As[strip + m][k] * Bs[k][column];
    __syncthreads();
  }
  for (uint m = 0; m < TM; ++m) {
    float &result = C[(top + strip + m) * N + left + column];
    result = alpha * sums[m] + beta * result;
  }
}

void runCublas(cublasHandle_t handle, int M, int N, int K, float alpha, float *A, float *B, float beta, float *C) {
  cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, N, M, K, &alpha, B, N, A, K, &beta, C, N);
}

template <int BM>
void runSgemm(int M, int N, int K, float alpha, float *A, float *B, float beta, float *C) {
  dim3 grid(CEIL_DIV(N, BM), CEIL_DIV(M, BM));
  sgemm<BM><<<grid, BM * BM / 4>>>(M, N, K, alpha, A, B, beta, C);
}
