// c = a × b for square matrices. A block computes BM × BN of c, and a thread TM × TN of that.
extern "C" __global__ void __launch_bounds__((BM / TM) * (BN / TN))
    sgemm(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c, int n) {
    constexpr int ROWS = BM / TM, COLUMNS = BN / TN;
    __shared__ float a_strip[BK][BM + PAD], b_strip[BK][BN];
    const int top = blockIdx.y * BM, left = blockIdx.x * BN;
    const int row = threadIdx.x / COLUMNS, column = threadIdx.x % COLUMNS;
    float sums[TM][TN] = {};

    for (int k0 = 0; k0 < n; k0 += BK) {
        for (int i = threadIdx.x; i < BM * BK; i += ROWS * COLUMNS)
            a_strip[i % BK][i / BK] = a[(top + i / BK) * n + k0 + i % BK];
        for (int i = threadIdx.x; i < BK * BN; i += ROWS * COLUMNS)
            b_strip[i / BN][i % BN] = b[(k0 + i / BN) * n + left + i % BN];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < BK; ++k)
#pragma unroll
            for (int i = 0; i < TM; ++i)
#pragma unroll
                for (int j = 0; j < TN; ++j)
                    sums[i][j] += a_strip[k][row * TM + i] * b_strip[k][column + j * COLUMNS];
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < TM; ++i)
#pragma unroll
        for (int j = 0; j < TN; ++j) c[(top + row * TM + i) * n + left + column + j * COLUMNS] = sums[i][j];
}
