#include <curand.h>
#include <mma.h>
#include <stdio.h>

using namespace nvcuda;

const int TILE = 16;

// One warp per 16 x 16 tile of c. All three matrices are row-major.
__global__ void hgemm(const half *a, const half *b, float *c, int M, int N, int K) {
   int row = blockIdx.y * TILE, col = blockIdx.x * TILE;
   wmma::fragment<wmma::matrix_a, TILE, TILE, TILE, half, wmma::row_major> a_part;
   wmma::fragment<wmma::matrix_b, TILE, TILE, TILE, half, wmma::row_major> b_part;
   wmma::fragment<wmma::accumulator, TILE, TILE, TILE, float> sum;
   wmma::fill_fragment(sum, 0.0f);
   for (int k = 0; k < K; k += TILE) {
      wmma::load_matrix_sync(a_part, a + row * K + k, K);
      wmma::load_matrix_sync(b_part, b + k * N + col, N);
      wmma::mma_sync(sum, a_part, b_part, sum);
   }
   wmma::store_matrix_sync(c + row * N + col, sum, N, wmma::mem_row_major);
}

void randomise(curandGenerator_t generator, float *values, int count) {
   curandGenerateUniform(generator, values, count);
}
