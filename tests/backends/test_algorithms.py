"""The textbook algorithms match NumPy, on the emulator and on a GPU."""

import pytest

REDUCTION = """\
%%nbbench -a n=[1,1000,70001] -a block=[64,1024]
__global__ void tree(const float* x, float* total, int n) {
    extern __shared__ float partial[];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    partial[t] = i < n ? x[i] : 0;
    __syncthreads();
    for (int stride = blockDim.x / 2; stride > 0; stride /= 2) {
        if (t < stride) partial[t] += partial[t + stride];
        __syncthreads();
    }
    if (t == 0) atomicAdd(total, partial[0]);
}

__device__ float warp_sum(float value) {
    for (int offset = 16; offset > 0; offset /= 2) value += __shfl_down_sync(0xffffffff, value, offset);
    return value;
}

__global__ void shuffles(const float* x, float* total, int n) {
    static __shared__ float partial[32];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    float sum = warp_sum(i < n ? x[i] : 0);
    if (t % 32 == 0) partial[t / 32] = sum;
    __syncthreads();
    if (t >= 32) return;
    sum = warp_sum(t < blockDim.x / 32 ? partial[t] : 0);
    if (t == 0) atomicAdd(total, sum);
}
--- python
data = np.random.default_rng(1).integers(1, 100, n)
x, total = asarray(data, dtype="float"), zeros(1)
shared = 4 * block
expect(total, np.float32([data.sum()]), rtol=0)
"""

SCAN = """\
%%nbbench -a n=[1,513,20000]
__global__ void scan_blocks(const int* x, int* y, int* totals, int n) {
    __shared__ int values[2][256];
    int t = threadIdx.x, i = blockIdx.x * 256 + t, side = 0;
    values[side][t] = i < n ? x[i] : 0;
    __syncthreads();
    for (int distance = 1; distance < 256; distance *= 2, side ^= 1) {
        values[side ^ 1][t] = values[side][t] + (t >= distance ? values[side][t - distance] : 0);
        __syncthreads();
    }
    if (i < n) y[i] = values[side][t];
    if (t == 255) totals[blockIdx.x] = values[side][t];
}

__global__ void add_offsets(int* y, const int* offsets, int n) {
    int i = blockIdx.x * 256 + threadIdx.x;
    if (blockIdx.x > 0 && i < n) y[i] += offsets[blockIdx.x - 1];
}
--- python
data, blocks = np.random.default_rng(2).integers(-50, 50, n), cdiv(n, 256)
x, y = asarray(data, dtype="int"), empty(n, dtype="int")
totals, offsets, last = (empty(size, dtype="int") for size in (blocks, blocks, 1))

def scan():
    scan_blocks[blocks, 256](x, y, totals, n)
    scan_blocks[1, 256](totals, offsets, last, blocks)
    add_offsets[blocks, 256](y, offsets, n)

variant("scan", scan)
expect(y, np.cumsum(data).astype(np.int32))
"""

HISTOGRAM = """\
%%nbbench -a n=[100,50001]
__global__ void histogram(const unsigned char* x, unsigned* bins, int n) {
    __shared__ unsigned counts[256];
    for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) counts[bin] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&counts[x[i]], 1);
    __syncthreads();
    for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) atomicAdd(&bins[bin], counts[bin]);
}
--- python
data = np.random.default_rng(3).integers(0, 256, n)
x, bins = asarray(data, dtype="uint8"), zeros(256, dtype="uint32")
grid, block = 7, 100
expect(bins, np.bincount(data, minlength=256).astype(np.uint32))
"""

TRANSPOSE = """\
%%nbbench -a T=[float,double]
template <typename T>
__global__ void transpose(const T* __restrict__ src, T* __restrict__ dst, int rows, int columns) {
    __shared__ T tile[32][33];
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8)
        if (x < columns && y + j < rows) tile[threadIdx.y + j][threadIdx.x] = src[(y + j) * columns + x];
    __syncthreads();
    x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8)
        if (x < rows && y + j < columns) dst[(y + j) * rows + x] = tile[threadIdx.x][threadIdx.y + j];
}
--- python
rows, columns = 70, 131
data = np.arange(rows * columns).reshape(rows, columns).astype(T)
src, dst = asarray(data), empty(columns, rows, dtype=T)
grid, block = (cdiv(columns, 32), cdiv(rows, 32)), (32, 8)
expect(dst, data.T, rtol=0)
"""

MATMUL = """\
%%nbbench -a n=[5,67] -D TILE=[8,32]
__global__ void matmul(const float* a, const float* b, float* c, int n) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * TILE + ty, column = blockIdx.x * TILE + tx;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        left[ty][tx] = row < n && start + tx < n ? a[row * n + start + tx] : 0;
        right[ty][tx] = column < n && start + ty < n ? b[(start + ty) * n + column] : 0;
        __syncthreads();
        #pragma unroll
        for (int k = 0; k < TILE; ++k) sum += left[ty][k] * right[k][tx];
        __syncthreads();
    }
    if (row < n && column < n) c[row * n + column] = sum;
}
--- python
data = np.random.default_rng(4).random((2, n, n), dtype=np.float32)
a, b, c = asarray(data[0]), asarray(data[1]), empty(n, n)
grid, block = (cdiv(n, TILE), cdiv(n, TILE)), (TILE, TILE)
expect(c, data[0] @ data[1])
"""

CELLS = {
    "reduction": (REDUCTION, 12),
    "scan": (SCAN, 3),
    "histogram": (HISTOGRAM, 2),
    "transpose": (TRANSPOSE, 2),
    "matmul": (MATMUL, 4),
}


@pytest.mark.parametrize("name", CELLS)
def test_algorithm_matches_numpy(run_cell, name):
    cell, rows = CELLS[name]
    df = run_cell(cell).df
    assert list(zip(df.status, df.check, strict=True)) == [("ok", "passed")] * rows, df.message.tolist()
