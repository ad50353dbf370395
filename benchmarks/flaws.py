"""Kernels with one planted flaw each, and their mended versions."""

START = """__global__ void k(const float* x, float* y, const float4* v, const int* places) {
    __shared__ float s[32][33], flat[2048]; __shared__ double wide[1024];
    const int t = threadIdx.x, i = blockIdx.x * 256 + t, lane = t % 32, warp = t / 32; float sum = 0;
    for (int j = t; j < 2048; j += 256) { flat[j] = 0; if (j < 1024) wide[j] = 0; } __syncthreads();
"""
END = "if (sum > 1e30f) y[i] = sum + flat[0] + wide[0]; }\n"
REPEAT = "for (int r = 0; r < 32; ++r)"
LONG = "for (int r = 0; r < 999; ++r)"

# The kind, the factor, the flawed statement and the mended one.
FLAWS = {
    "a column for each thread": ("uncoalesced", 8, "y[i * 32] = 1;", "y[i] = 1;"),
    "every other element": (
        "uncoalesced",
        2,
        f"{REPEAT} sum += x[2 * i + 64 * r];",
        f"{REPEAT} sum += x[i + 64 * r];",
    ),
    "a run for each thread": (
        "uncoalesced",
        8,
        f"{REPEAT} sum += x[i * 32 + r];",
        f"{REPEAT} sum += x[r * 2048 + i];",
    ),
    "an array of structs": (
        "uncoalesced",
        4,
        f"{REPEAT} sum += v[i + 32 * r].x;",
        f"{REPEAT} sum += v[i + 32 * r].x + v[i + 32 * r].y + v[i + 32 * r].z + v[i + 32 * r].w;",
    ),
    "a gather": (
        "uncoalesced",
        8,
        f"{REPEAT} sum += x[places[i + r * 32]];",
        f"{REPEAT} sum += places[i + r * 32];",
    ),
    "bytes far apart": (
        "uncoalesced",
        4,
        f"{REPEAT} sum += ((const char*)x)[4 * i + 128 * r];",
        f"{REPEAT} sum += ((const char*)x)[i + 128 * r];",
    ),
    "a flaw after a long loop": (
        "uncoalesced",
        8,
        f"{LONG} sum += flat[(t + r) % 2048]; {LONG} sum += x[i * 32 + r % 32];",
        f"{LONG} sum += flat[(t + r) % 2048];",
    ),
    "a tile's column": (
        "bank-conflict",
        32,
        f"{REPEAT} sum += flat[lane * 32 + r * 7 % 32];",
        f"{REPEAT} sum += flat[lane * 33 + r];",
    ),
    "a stride of two": (
        "bank-conflict",
        2,
        f"{REPEAT} sum += flat[2 * t + 2 * r];",
        f"{REPEAT} sum += flat[3 * t + r];",
    ),
    "doubles": ("bank-conflict", 2, f"{REPEAT} sum += wide[2 * t + 2 * r];", f"{REPEAT} sum += wide[t + r];"),
    "a store to a column": (
        "bank-conflict",
        32,
        "flat[lane * 32 + warp] = t; __syncthreads(); sum = flat[t];",
        "s[lane][warp] = t; __syncthreads(); sum = s[0][t % 8];",
    ),
    "words that the compiler joins": (
        "bank-conflict",
        2,
        f"{REPEAT} for (int j = 0; j < 4; ++j) sum += flat[(8 * t + 8 * r) % 2048 + j];",
        f"{REPEAT} for (int j = 0; j < 4; ++j) sum += flat[4 * t + 8 * r + j];",
    ),
    "one thread in eight": (
        "divergence",
        8,
        f"if (t % 8 == 0) {REPEAT} sum += flat[t / 8 + 33 * r];",
        f"if (t < 32) {REPEAT} sum += flat[t + 33 * r];",
    ),
    "a race": ("race", None, "y[4096] += 1;", "atomicAdd(y + 4096, 1.0f);"),
    "an overrun": ("out-of-bounds", None, "sum = x[i - 1];", "sum = i ? x[i - 1] : 0;"),
}
