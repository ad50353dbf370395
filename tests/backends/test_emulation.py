"""Each feature of the emulator, in well-defined CUDA that a GPU must run with the same result."""

import pytest

# A failed CHECK makes the row `wrong`, with the cell's line as the actual value.
# A check that holds raises bad_line to 1, which shows that the kernel ran.
CHECK = "#define CHECK(...) atomicMax(bad_line, (__VA_ARGS__) ? 1 : __LINE__)"


@pytest.fixture
def assert_passes(run_cell):
    def check(code, python, options=""):
        setup = ""
        if "bad_line" in code:
            setup = 'bad_line = zeros(1, dtype="int")\nexpect(bad_line, np.int32([1]))'
        df = run_cell(f"%%nbbench {options}\n{CHECK}\n{code}\n--- python\n{setup}\n{python}").df
        assert set(zip(df.status, df.check, strict=True)) == {("ok", "passed")}, df.message.tolist()

    return check


INDICES = """
__device__ int linear(uint3 index, dim3 shape) { return index.x + shape.x * (index.y + shape.y * index.z); }

template <bool WAIT>
__global__ void indices(int* out) {
    const dim3 shape = blockDim;
    if (WAIT) __syncthreads();
    int* own = out + 6 * (linear(blockIdx, gridDim) * shape.x * shape.y * shape.z + linear(threadIdx, shape));
    own[0] = blockIdx.z, own[1] = blockIdx.y, own[2] = blockIdx.x;
    own[3] = threadIdx.z, own[4] = threadIdx.y, own[5] = threadIdx.x;
}
"""


def test_every_thread_of_a_3d_grid_runs_with_its_own_indices(assert_passes):
    python = """
grid, block = (4, 3, 2), (7, 5, 3)
wanted = np.stack(np.indices(grid[::-1] + block[::-1], dtype=np.int32), axis=-1)
out = empty(wanted.shape, dtype="int")
expect(out, wanted)
"""
    assert_passes(INDICES, python, "-a WAIT=[0,1]")


SHARED = """
extern __shared__ int at_file_scope[];
#define DECLARE_SHARED(T, name) \\
    extern __shared__ T name[]

template <class T>
__device__ T* dynamic() {
    extern __shared__ __align__(16) unsigned char bytes[];
    return reinterpret_cast<T*>(bytes);
}

__global__ void spellings(int* bad_line, int words) {
    extern volatile
        __shared__ float rows[][4];
    DECLARE_SHARED(unsigned, from_macro);
    static __shared__ int first[64];
    __shared__ alignas(128) int second[64];
    volatile __shared__ int flag;
    int t = threadIdx.x, other = 63 - t;
    for (int i = t; i < words; i += 64) at_file_scope[i] = i + blockIdx.x;
    first[t] = t, second[t] = -t;
    if (t == 40) flag = blockIdx.x;
    __syncthreads();
    CHECK(first[other] == other && second[other] == -other && flag == blockIdx.x);
    CHECK(size_t(second) % 128 == 0);
    CHECK(dynamic<int>()[words - 1 - t] == words - 1 - t + blockIdx.x);
    CHECK(from_macro[other] == other + blockIdx.x);
    CHECK(__float_as_int(rows[other][1]) == 4 * other + 1 + blockIdx.x);
    CHECK(sizeof("extern __shared__ int x[]; asm(x)") == 34);
    CHECK(__LINE__ == 32);
}
"""


def test_shared_memory_in_its_many_spellings(assert_passes):
    assert_passes(SHARED, "grid, block, words = 3, 64, 15000\nshared = 4 * words")


BARRIERS = """
__global__ void counting(int* bad_line) {
    int t = threadIdx.x;
    CHECK(__syncthreads_count(t % 3 == 0) == 32);
    CHECK(__syncthreads_and(t < 96) && !__syncthreads_and(t != 50));
    CHECK(__syncthreads_or(t == 95) && !__syncthreads_or(0));
}

__global__ void after_exits(int* bad_line) {
    __shared__ int values[96];
    int t = threadIdx.x;
    if (t < 5 || t >= 70) return;
    values[t] = t;
    __syncthreads();
    CHECK(values[74 - t] == 74 - t);
}

// A template, since a GPU cannot size its stack for true recursion.
template <int DEPTH>
__device__ __noinline__ double nested(double value) {
    __syncthreads();
    if constexpr (DEPTH > 0) return nested<DEPTH - 1>(value * 2) + value;
    return value;
}

__global__ void locals_survive(int* bad_line, int step) {
    int local[2000];
    for (int i = 0; i < 2000; ++i) local[i * step] = threadIdx.x + i;
    CHECK(nested<3>(threadIdx.x) == 15.0 * threadIdx.x);
    for (int i = 0; i < 2000; ++i) CHECK(local[i] == threadIdx.x + i);
}
"""


def test_barriers_count_skip_exited_threads_and_keep_locals(assert_passes):
    assert_passes(BARRIERS, "grid, block, step = 2, 96, 1")


WARPS = """
#define ALL 0xffffffffu
__device__ int rank() { return threadIdx.x + blockDim.x * threadIdx.y; }

__global__ void shuffles(int* bad_line) {
    int t = rank(), lane = t % 32;
    CHECK(__shfl_sync(ALL, t, 5) == t - lane + 5);
    CHECK(__shfl_sync(ALL, t, lane + 1, 8) == t - t % 8 + (t + 1) % 8);
    CHECK(__shfl_up_sync(ALL, t, 3, 16) == (t % 16 < 3 ? t : t - 3));
    CHECK(__shfl_down_sync(ALL, t + 0.5, 3) == (lane < 29 ? t + 3.5 : t + 0.5));
    CHECK(__shfl_down_sync(ALL, t, 2, 4) == (t % 4 < 2 ? t + 2 : t));
    CHECK(__shfl_xor_sync(ALL, (long long)t << 40, 9) == (long long)(t ^ 9) << 40);
    CHECK(__shfl_xor_sync(ALL, t, 16, 16) == (lane < 16 ? t : t - 16));
}

__global__ void votes(int* bad_line) {
    int t = rank(), lane = t % 32, same;
    CHECK(__ballot_sync(ALL, lane % 4 == 1) == 0x22222222);
    CHECK(__any_sync(ALL, t == 40) == (t >= 32));
    CHECK(__all_sync(ALL, t != 40) == (t < 32));
    CHECK(__uni_sync(ALL, t == 40) == (t < 32));
    CHECK(__match_any_sync(ALL, lane / 8) == 0xffu << (lane & 24));
    CHECK(__match_all_sync(ALL, t / 32, &same) == ALL && same);
    CHECK(__match_all_sync(ALL, lane / 31, &same) == 0 && !same);
#if __CUDA_ARCH__ >= 800
    CHECK(__reduce_add_sync(ALL, lane) == 496);
    CHECK(__reduce_min_sync(ALL, lane - 7) == -7 && __reduce_max_sync(ALL, unsigned(lane - 7)) == ALL);
    CHECK(__reduce_or_sync(ALL, 1u << lane) == ALL && __reduce_and_sync(ALL, lane | 64u) == 64);
    CHECK(__reduce_xor_sync(ALL, 3u << lane) == 1);
#endif
}

__global__ void divergent(int* bad_line) {
    __shared__ int values[64];
    int t = rank(), lane = t % 32;
    if (lane % 2) CHECK(__shfl_sync(0xaaaaaaaa, t, 31) == t - lane + 31);
    else CHECK(__ballot_sync(0x55555555, lane < 8) == 0x55);
    values[t] = t;
    __syncwarp();
    CHECK(values[t ^ 31] == (t ^ 31));
    if (lane < 10) {
        unsigned active = __activemask();
        CHECK(active >> lane & 1 && active < 1 << 10 && __ballot_sync(active, 1) == active);
    }
    __syncthreads();
    if (lane >= 20) return;
    CHECK(__ballot_sync(ALL, 1) == 0xfffff);
}
"""


def test_warp_shuffles_votes_matches_and_reductions(assert_passes):
    assert_passes(WARPS, "grid, block = 2, (16, 4)")


ATOMICS = """
__device__ float atomicMax(float* address, float value) {
    int old = __float_as_int(0), seen;
    while ((seen = atomicCAS((int*)address, old, __float_as_int(fmaxf(value, __int_as_float(old))))) != old)
        old = seen;
    return __int_as_float(old);
}

__global__ void atomics(int* bad_line) {
    __shared__ int sum, difference, least, most, swapped, tickets;
    __shared__ unsigned up, down, all, any, parity;
    __shared__ unsigned long long wide;
    __shared__ float single, largest;
    __shared__ double twice;
    int t = threadIdx.x;
    if (t == 0) {
        sum = difference = least = most = swapped = tickets = up = down = any = parity = wide = 0;
        single = largest = twice = 0, all = ~0u;
    }
    __syncthreads();
    atomicAdd(&tickets, atomicAdd_block(&sum, 1) + atomicExch(&swapped, 7));
    atomicSub(&difference, t), atomicMin(&least, 5 - t), atomicMax(&most, t);
    atomicInc(&up, 6), atomicDec(&down, 6);
    atomicAnd(&all, ~(1u << t % 8)), atomicOr(&any, 1u << t % 8), atomicXor(&parity, t + 1);
    atomicAdd(&wide, 1ull << 40), atomicAdd(&single, 0.5f), atomicAdd(&twice, 0.25);
    atomicMax(&largest, t * 0.5f);
    __threadfence();
    __syncthreads();
    CHECK(sum == 100 && tickets == 4950 + 99 * 7 && difference == -4950 && least == -94 && most == 99);
    CHECK(up == 2 && down == 5 && all == ~0xffu && any == 0xff && parity == 100);
    CHECK(wide == 100ull << 40 && single == 50 && twice == 25 && largest == 49.5f);
}
"""


def test_atomics_and_a_programs_own_overload(assert_passes):
    assert_passes(ATOMICS, "grid, block = 2, 100")


INTRINSICS = """
#include <math_constants.h>
#define NEAR(a, b) CHECK(fabs(double(a) - (b)) < 1e-5)

__global__ void integers(int* bad_line) {
    CHECK(__popc(0xf0f0) == 8 && __popcll(~0ull) == 64 && __ffs(0) == 0 && __ffsll(1ll << 40) == 41);
    CHECK(__clz(0) == 32 && __clz(1) == 31 && __clzll(1) == 63);
    CHECK(__brev(0x12345678) == 0x1e6a2c48 && __brevll(2) == 1ull << 62);
    CHECK(__byte_perm(0x33221100, 0x77665544, 0x0527) == 0x00552277);
    CHECK(__funnelshift_l(0x80000000, 1, 33) == 3 && __funnelshift_r(2, 1, 1) == 0x80000001);
    CHECK(__funnelshift_lc(5, 6, 40) == 5 && __funnelshift_rc(5, 6, 40) == 6);
    CHECK(__mulhi(-2, 1 << 30) == -1 && __umulhi(~0u, 4) == 3 && __umul64hi(~0ull, 4) == 3);
    CHECK(__mul24(0x1ffffff, 5) == -5 && __umul24(0x1000002, 5) == 10 && __sad(-2, 5, 1) == 8);
    CHECK(__rhadd(INT_MAX, INT_MAX - 1) == INT_MAX && __dp4a(0x01ff0203, 0x04050607, 100) == 132);
    CHECK(min(-1, 2) == -1 && max(-1, 2u) == UINT_MAX && min(size_t(3), size_t(4)) == 3 && abs(-4) == 4);
}

__global__ void floats(int* bad_line, float one) {
    CHECK(__float2int_rn(2.5f * one) == 2 && __float2int_rn(3.5f) == 4 && __float2int_rz(-1.9f) == -1);
    CHECK(__float2int_ru(1.1f) == 2 && __float2int_rd(-1.1f) == -2 && __double2ll_rn(-2.5) == -2);
    CHECK(__float2int_rn(1e20f * one) == INT_MAX && __float2uint_rz(-3 * one) == 0);
    CHECK(__float_as_uint(one) == 0x3f800000 && __hiloint2double(0x40000000, 0) == 2);
    CHECK(max(NAN, one) == 1 && min(one, NAN) == 1 && __saturatef(3 * one) == 1 && isinf(CUDART_INF_F));
    CHECK(sizeof(sqrt(one)) == 4 && sizeof(rsqrt(one)) == 4 && sinpif(3 * one) == 0 && cospif(one) == -1);
    CHECK(__fadd_rn(__fmul_rn(4097 * one, 4097), -16785408) == 0);
    CHECK(__fmaf_rn(4097 * one, 4097, -16785408) == 1);
    NEAR(__expf(one), M_E);
    NEAR(__logf(2 * one), M_LN2);
    NEAR(rsqrtf(2 * one), M_SQRT1_2);
    NEAR(__fdividef(one, 8), 0.125);
    NEAR(exp10f(-one), 0.1);
    NEAR(norm3df(one, 2, 2), 3);
    NEAR(normcdff(one), 0.8413447);
    NEAR(normcdfinvf(0.975f * one), 1.959964);
    for (double y = -0.999 * one; y < 1; y += 0.111) CHECK(fabs(erf(erfinv(y)) - y) < 1e-14);
    float sine, cosine;
    __sincosf(one, &sine, &cosine);
    NEAR(sine / cosine, 1.5574077);
    CHECK(std::max(one, 2.0f) == 2 && std::numeric_limits<short>::max() == 32767);
    long long start = clock64();
    CHECK(clock64() >= start);
}
"""


def test_bit_conversion_and_math_intrinsics(assert_passes):
    assert_passes(INTRINSICS, "grid, block, one = 1, 1, 1.0")


VECTORS = """
static_assert(sizeof(float3) == 12 && alignof(float2) == 8 && alignof(uchar4) == 4 && alignof(int4) == 16);
static __constant__ float gamma[4];
namespace tables { __device__ int shift; }

__global__ void div(const float4* __restrict__ x, float* y) {
    float4 v = __ldg(x + threadIdx.x);
    v = make_float4(v.w / gamma[0], v.z / gamma[1], v.y / gamma[2], v.x / gamma[3] + tables::shift);
    reinterpret_cast<float4*>(y)[threadIdx.x] = v;
}
"""


def test_vector_types_and_filled_variables_with_names_from_the_c_library(assert_passes):
    python = """
data = np.arange(128, dtype=np.float32).reshape(32, 4)
grid, block, x, y = 1, 32, asarray(data), empty(32, 4)
constant("gamma", np.float32([1, 2, 4, 8]))
constant("tables::shift", np.int32(5))
expect(y, np.float32(data[:, ::-1] / [1, 2, 4, 8] + [0, 0, 0, 5]), rtol=0)
"""
    assert_passes(VECTORS, python)


ROUNDING = """
template <class T>
__global__ void convert(const float* x, unsigned short* narrowed, unsigned* widened, const T* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    T value = x[i];
    narrowed[i] = *reinterpret_cast<unsigned short*>(&value);
    widened[i] = __float_as_uint(float(y[i]));
}
"""


def test_half_and_bfloat16_round_as_numpy_does_at_every_tie(assert_passes):
    python = """
dtype = np.dtype(T)
with np.errstate(all="ignore"):
    finite = np.arange(1 << 15, dtype=np.uint16).view(dtype).astype(np.float64)
    finite = finite[np.isfinite(finite)]
    ties = np.float32(finite + np.diff(finite, append=2 * finite[-1] - finite[-2]) / 2)
    data = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), np.float32([0, np.inf])])
    data = np.concatenate([data, -data])
    rounded = data.astype(dtype)
n = len(data)
x, y = asarray(data), asarray(rounded)
narrowed, widened = empty(n, dtype="uint16"), empty(n, dtype="uint32")
expect(narrowed, rounded.view(np.uint16))
expect(widened, rounded.astype(np.float32).view(np.uint32))
"""
    assert_passes(ROUNDING, python, "-a T=[half,bfloat16]")


HALVES = """
#include <cuda_fp16.h>
#include <cuda_bf16.h>

__global__ void halves(int* bad_line, half one) {
    __shared__ half2 total;
    half big = __float2half(2048), three = __int2half_rn(3);
    CHECK(big + one == big && __half2float(big + three) == 2052 && -one < one && __hge(big, three));
    CHECK(__half2int_rz(__hfma(three, three, one)) == 10 && __half_as_ushort(one / three) == 0x3555);
    CHECK(__hisinf(big * big) == 1 && __hmax(one, three) == three && hsqrt(one + three) == one + one);
    half2 pair = __floats2half2_rn(1.5f, -2);
    __half_raw raw = one;
    raw.x |= 0x8000;
    CHECK(half(raw) == -one && __half2_raw(half2(one, three)).y == 0x4200);
    CHECK(__hfma_relu(half(raw), three, one) == half(0));
    CHECK(__hisnan(__hmax_nan(one, __ushort_as_half(0x7e00))));
    float2 result = __half22float2(__hfma2(pair, __lowhigh2highlow(pair), __half2half2(one)) * pair);
    CHECK(result.x == -3 && result.y == 4 && __high2float(__habs2(pair)) == 2);
    CHECK(__half2float(__shfl_xor_sync(~0u, __uint2half_rn(threadIdx.x), 1)) == (threadIdx.x ^ 1));
    if (threadIdx.x == 0) total = __float2half2_rn(0);
    __syncthreads();
    atomicAdd(&total, pair);
    __syncthreads();
    CHECK(__low2float(total) == 48 && __half2float(total.y) == -64);
#if __CUDA_ARCH__ >= 800
    nv_bfloat16 wide = __float2bfloat16(256);
    wide += __float2bfloat16(3);
    nv_bfloat162 both = __hmul2(__bfloat162bfloat162(wide), __floats2bfloat162_rn(0.5f, 2));
    CHECK(__bfloat162float(wide) == 260 && __bfloat1622float2(both).x == 130 && __high2float(both) == 520);
#endif
}
"""


def test_half_and_bfloat16_arithmetic(assert_passes):
    assert_passes(HALVES, "grid, block, one = 1, 32, 1.0")


GROUPS = """
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;

__device__ int mirrored(cg::thread_group group, int* values, int value) {
    values[group.thread_rank()] = value;
    group.sync();
    value = values[group.size() - 1 - group.thread_rank()];
    group.sync();
    return value;
}

__global__ void groups(int* bad_line) {
    __shared__ int values[64];
    __shared__ cg::block_tile_memory<128> room;
    cg::thread_block block = cg::this_thread_block(room);
    int t = block.thread_rank(), r = t % 8;
    CHECK(t == threadIdx.x + 16 * threadIdx.y && block.size() == 64 && block.group_index().x == blockIdx.x);
    CHECK(mirrored(block, values, t) == 63 - t);
    CHECK(mirrored(cg::tiled_partition(block, 4), values + t / 4 * 4, t) == (t ^ 3));
    cg::sync(block);

    cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
    auto tile = cg::tiled_partition<8>(warp);
    CHECK(warp.meta_group_rank() == t / 32 && warp.meta_group_size() == 2);
    CHECK(tile.thread_rank() == r && tile.meta_group_rank() == t % 32 / 8 && tile.meta_group_size() == 4);
    CHECK(tile.shfl(t, 2) == t - r + 2 && tile.shfl_xor(t, 1) == (t ^ 1));
    CHECK(tile.shfl_down(t, 3) == (r < 5 ? t + 3 : t));
    CHECK(tile.shfl_up(make_float3(0, 0, t), 1).z == (r ? t - 1 : t));
    CHECK(tile.ballot(r < 3) == 7 && tile.any(t == 9) == (t / 8 == 1) && tile.all(t != 9) == (t / 8 != 1));
    CHECK(tile.match_any(r / 2) == 3 << (r & 6));
    CHECK(cg::reduce(warp, t % 32 + 0.5f, cg::plus<float>()) == 512);
    CHECK(cg::reduce(tile, t, cg::greater<int>()) == (t | 7) && cg::reduce(tile, r, cg::less<int>()) == 0);
    CHECK(cg::inclusive_scan(tile, r) == r * (r + 1) / 2 && cg::exclusive_scan(tile, 2) == 2 * r);

    auto side = cg::binary_partition(warp, t % 4 == 0);
    CHECK(side.size() == (t % 4 ? 24 : 8) && side.shfl(t, 0) == (t & 32) + (t % 4 != 0));
    if (t % 3 == 0) {
        cg::coalesced_group active = cg::coalesced_threads();
        CHECK(active.size() <= 11 && cg::inclusive_scan(active, 1) == active.thread_rank() + 1);
    }
}
"""


def test_cooperative_groups_of_blocks_and_tiles(assert_passes):
    assert_passes(GROUPS, "grid, block = 2, (16, 4)")


def test_printf_of_one_launch_reaches_the_cell(shell, backend, capsys):
    body = (
        '__global__ void greet() { __syncthreads(); printf("thread %d has %.1f\\n", threadIdx.x, 0.5f); }\n'
        "--- python\ngrid, block = 1, 2"
    )
    shell.run_cell_magic("nbbench", f"--backend {backend} --static", body)
    lines = [line for line in capsys.readouterr().out.splitlines() if " has 0.5" in line]
    assert sorted(lines) == ["thread 0 has 0.5", "thread 1 has 0.5"]


MACROS = """
#include <cuda_fp16.h>
#include <cooperative_groups.h>
__device__ __forceinline__ int three() { return N; }
#if N == 3
extern "C" __global__ void __launch_bounds__(64) kept(int* bad_line) {
    T value = three() + size;
    asm volatile("" : "+f"(value) :: "memory");
    CHECK(value == 7 && lane == 9 && cooperative_groups::this_thread_block().thread_rank() == 0);
}
#else
__global__ void dropped(int* bad_line) { CHECK(false); }
#endif
"""


def test_macros_with_common_names_do_not_reach_the_emulator(run_cpu_cell):
    options = "-D N=3 -D T=float -D size=4 -X -Dlane=9 -X --use_fast_math"
    python = 'grid, block, bad_line = 1, 1, zeros(1, dtype="int")\nexpect(bad_line, np.int32([1]))'
    df = run_cpu_cell(f"%%nbbench {options}\n{CHECK}\n{MACROS}\n--- python\n{python}").df
    assert list(zip(df.variant, df.check, strict=True)) == [("kept", "passed")], df.message.tolist()
