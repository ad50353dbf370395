/*
RMS norm, forward pass. One warp takes one token.
nvcc -O3 --use_fast_math rmsnorm.cu -o rmsnorm
*/
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <math.h>
#include "common.h"

namespace cg = cooperative_groups;

void rmsnorm_cpu(float* out, const float* inp, const float* weight, int N, int C) {
    for (int t = 0; t < N; t++) {
        float squares = 0.0f;
        for (int c = 0; c < C; c++) squares += inp[t * C + c] * inp[t * C + c];
        for (int c = 0; c < C; c++) out[t * C + c] = inp[t * C + c] * weight[c] / sqrtf(squares / C + 1e-5f);
    }
}

__global__ void rmsnorm_forward(floatX* __restrict__ out, const floatX* __restrict__ inp,
                                const floatX* __restrict__ weight, int N, int C) {
    cg::thread_block block = cg::this_thread_block();
    cg::thread_block_tile<WARP_SIZE> warp = cg::tiled_partition<WARP_SIZE>(block);
    int token = blockIdx.x * warp.meta_group_size() + warp.meta_group_rank();
    if (token >= N) return;

    const floatX* x = inp + token * C;
    float squares = 0.0f;
    for (int c = warp.thread_rank(); c < C; c += warp.size()) squares += (float)x[c] * (float)x[c];
    float scale = rsqrtf(cg::reduce(warp, squares, cg::plus<float>{}) / C + 1e-5f);
    for (int c = warp.thread_rank(); c < C; c += warp.size())
        out[token * C + c] = (floatX)((float)x[c] * scale * (float)weight[c]);
}

void rmsnorm(floatX* out, const floatX* inp, const floatX* weight, int N, int C, cudaStream_t stream) {
    rmsnorm_forward<<<ceil_div(N * 32, 128), 128, 0, stream>>>(out, inp, weight, N, C);
}
