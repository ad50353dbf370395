"""Whether following the first piece of advice gives a quicker kernel. Usage: python benchmarks/advice.py"""

import re

import flaws

import nbbench

SIZE, BLOCKS = 4096, 8192
# Eight warps share a tile of 128 x 128, and each has 32 x 64 of it.
TENSOR_MATMUL = """
#include <mma.h>
using namespace nvcuda::wmma;
constexpr int DEPTH = 32, LEFT = DEPTH + PADDING, RIGHT = 128 + PADDING;
__global__ void __launch_bounds__(256) matmul(const half* a, const half* b, float* c, int n) {
    __shared__ __align__(32) half left[128 * LEFT], right[DEPTH * RIGHT];
    const int row = threadIdx.x / 64 * 32, column = threadIdx.x / 32 % 2 * 64;
    a += blockIdx.y * 128 * n, b += blockIdx.x * 128, c += (blockIdx.y * n + blockIdx.x) * 128;
    fragment<accumulator, 16, 16, 16, float> sums[8];
    for (auto& sum : sums) fill_fragment(sum, 0.0f);
    for (int start = 0; start < n; start += DEPTH) {
        for (int e = 8 * threadIdx.x; e < 128 * DEPTH; e += 8 * 256) {
            *(int4*)(left + e / DEPTH * LEFT + e % DEPTH) = *(int4*)(a + e / DEPTH * n + start + e % DEPTH);
            *(int4*)(right + e / 128 * RIGHT + e % 128) = *(int4*)(b + (start + e / 128) * n + e % 128);
        }
        __syncthreads();
        for (int k = 0; k < DEPTH; k += 16) {
            fragment<matrix_a, 16, 16, 16, half, row_major> p[2];
            fragment<matrix_b, 16, 16, 16, half, row_major> q[4];
            for (int i = 0; i < 2; ++i) load_matrix_sync(p[i], left + (row + 16 * i) * LEFT + k, LEFT);
            for (int j = 0; j < 4; ++j) load_matrix_sync(q[j], right + k * RIGHT + column + 16 * j, RIGHT);
            for (int s = 0; s < 8; ++s) mma_sync(sums[s], p[s / 4], q[s % 4], sums[s]);
        }
        __syncthreads();
    }
    for (int s = 0; s < 8; ++s)
        store_matrix_sync(c + (row + s / 4 * 16) * n + column + s % 4 * 16, sums[s], n, mem_row_major);
}
"""


def matmul_setup(state):
    a, b = (state.randn(SIZE, SIZE, dtype="half") for _ in range(2))
    c = state.empty(SIZE, SIZE)
    state.bind(a=a, b=b, c=c, n=SIZE, grid=(SIZE // 128, SIZE // 128), block=256)
    state.expect(c, a.astype("float32") @ b.astype("float32"))


def follow_advice_on_flaw(name):
    bench = flaws.measured(name, BLOCKS)
    advice = next(iter(bench.explain().findings.text), "No advice.")
    old, new = bench.df.iloc[0], flaws.measured(name, BLOCKS, advice).df.iloc[0]
    gain = f" and {old.time_s / new.time_s:.2f} times as quick" if old.status == "ok" else ""
    print(f"{name}: {old.check} in {old.time_s * 1e6:.1f} µs, then {new.check}{gain}.\n  {advice}")


def follow_advice_on_matmul():
    """Make each change as the text spells it, for as long as it spells one."""
    padding, bounds = "0", "__launch_bounds__(256)"
    while True:
        source = TENSOR_MATMUL.replace("PADDING", padding).replace("__launch_bounds__(256)", bounds)
        bench = nbbench.Benchmark("matmul", source, setup=matmul_setup, no_journal=True, no_batch=True)
        bench.run()
        row, first = bench.df.iloc[0], bench.explain().findings.iloc[0]
        print(
            f"Padding {padding}, {bounds}: {row.check}, {row.time_s * 1e6:.0f} µs, {row.registers} registers"
        )
        print(f"  {first.file}, line {first.line}: {first.text}")
        if padding == "0" and (halves := re.search(r"(\d+) halves", first.text)):
            padding = halves[1]
        elif new := re.search(r"Write (__launch_bounds__\(.*?\))", first.text):
            bounds = new[1]
        else:
            return


def main():
    print(nbbench.devices()[0].name)
    for name in flaws.FLAWS:
        follow_advice_on_flaw(name)
    follow_advice_on_matmul()


if __name__ == "__main__":
    main()
