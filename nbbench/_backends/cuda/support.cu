// nbbench's own kernels. Every parameter has 8 bytes, which is all that support.py packs.

using u64 = unsigned long long;

// An element type: its NumPy kind ('B' for bfloat16) times 256, plus its size.
constexpr u64 type_of(char kind, int size) { return kind * 256 + size; }

__device__ u64 first_index() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ u64 stride() { return u64(gridDim.x) * blockDim.x; }

__device__ u64 mix(u64 x) {
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93ull;
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93ull;
    return x ^ (x >> 32);
}

// Timing

// Lies in pinned host memory. gate.py has the same layout.
struct Gate {
    u64 is_open, timed_out, nanoseconds, cycles, multiprocessor;
};

__device__ u64 now() {
    u64 nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}

extern "C" __global__ void nothing() {}

// Holds the stream until the host opens the gate, or for `patience` nanoseconds.
extern "C" __global__ void hold(volatile Gate* gate, u64 patience) {
    unsigned multiprocessor;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(multiprocessor));
    const u64 start = now(), cycles = clock64();
    gate->nanoseconds = start;
    gate->cycles = cycles;
    gate->multiprocessor = multiprocessor;
    while (!gate->is_open) {
        if (now() - start > patience) {
            gate->timed_out = 1;
            return;
        }
    }
}

extern "C" __global__ void read_through(const uint4* data, u64 count, unsigned* never_written) {
    unsigned bits = 0;
    for (u64 i = first_index(); i < count; i += stride()) bits |= data[i].x;
    if (bits) *never_written = bits;
}

// Filling

__device__ unsigned char guard_byte(u64 word, u64 index) { return word >> (index % 4 * 8); }

extern "C" __global__ void fill_guards(unsigned char* data, u64 nbytes, u64 zone, u64 word) {
    for (u64 i = first_index(); i < zone; i += stride())
        (data - zone)[i] = data[nbytes + i] = guard_byte(word, i);
}

template <class T, class Convert>
__device__ void fill(void* data, u64 count, u64 seed, Convert convert) {
    const u64 offset = mix(seed + 1);
    for (u64 i = first_index(); i < count; i += stride()) static_cast<T*>(data)[i] = convert(mix(offset + i));
}

__device__ unsigned short to_half(float value) {
    unsigned short bits;
    asm("cvt.rz.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

// Draws integers from low to low + last. With as_fraction, draws floats in [0, 1) instead.
extern "C" __global__ void fill_random(void* data, u64 count, u64 type, u64 seed, u64 as_fraction, u64 low, u64 last) {
    auto integer = [=](u64 bits) { return low + (last + 1 ? __umul64hi(bits, last + 1) : bits); };
    // Only as many bits as the type holds, since rounding could give 1.
    auto real = [=](u64 bits, int digits) {
        return as_fraction ? float(unsigned(bits >> (64 - digits))) / float(1 << digits) : float((long long)integer(bits));
    };
    switch (type) {
        case type_of('f', 8):
            return fill<double>(data, count, seed, [=](u64 bits) {
                return as_fraction ? double(bits >> 11) * 0x1p-53 : double((long long)integer(bits));
            });
        case type_of('f', 4): return fill<float>(data, count, seed, [=](u64 bits) { return real(bits, 24); });
        case type_of('f', 2):
            return fill<unsigned short>(data, count, seed, [=](u64 bits) { return to_half(real(bits, 11)); });
        case type_of('B', 2):
            return fill<unsigned short>(data, count, seed, [=](u64 bits) { return __float_as_uint(real(bits, 8)) >> 16; });
    }
    switch (type % 256) {
        case 1: return fill<unsigned char>(data, count, seed, integer);
        case 2: return fill<unsigned short>(data, count, seed, integer);
        case 4: return fill<unsigned>(data, count, seed, integer);
        case 8: return fill<u64>(data, count, seed, integer);
    }
}

// Checking. Results start as zeros.

__device__ void add_over_warp(u64* total, u64 own) {
    for (int offset = 16; offset; offset /= 2) own += __shfl_down_sync(~0u, own, offset);
    if (threadIdx.x % 32 == 0 && own) atomicAdd(total, own);
}

// result: the checksum, and whether the zone before and the zone after were written.
extern "C" __global__ void fingerprint(const unsigned char* data, u64 nbytes, u64 hashing, u64 zone, u64 word, u64* result) {
    for (u64 i = first_index(); i < zone; i += stride()) {
        if ((data - zone)[i] != guard_byte(word, i)) result[1] = 1;
        if (data[nbytes + i] != guard_byte(word, i)) result[2] = 1;
    }
    if (!hashing) return;
    const u64 head = min(nbytes, -u64(data) % 16), pairs = (nbytes - head) / 16, tail = head + 16 * pairs;
    u64 sum = 0;
    for (u64 i = first_index(); i < pairs; i += stride()) {
        const ulonglong2 pair = reinterpret_cast<const ulonglong2*>(data + head)[i];
        sum += mix(mix(pair.x + (i + 1) * 0x9e3779b97f4a7c15ull) ^ pair.y);
    }
    if (const u64 i = first_index(); i < 16) {
        if (i < head) sum += mix(i << 8 | data[i]);
        if (tail + i < nbytes) sum += mix((i + 16) << 8 | data[tail + i]);
    }
    add_over_warp(result, sum);
}

__device__ long long load_integer(const void* data, u64 type, u64 i) {
    const bool is_signed = type / 256 == 'i';
    switch (type % 256) {
        case 1: return is_signed ? (long long)((const signed char*)data)[i] : ((const unsigned char*)data)[i];
        case 2: return is_signed ? (long long)((const short*)data)[i] : ((const unsigned short*)data)[i];
        case 4: return is_signed ? (long long)((const int*)data)[i] : (long long)((const unsigned*)data)[i];
        default: return ((const long long*)data)[i];
    }
}

__device__ double load_real(const void* data, u64 type, u64 i) {
    float from_half;
    switch (type) {
        case type_of('f', 4): return ((const float*)data)[i];
        case type_of('f', 8): return ((const double*)data)[i];
        case type_of('B', 2): return __uint_as_float(unsigned(((const unsigned short*)data)[i]) << 16);
        case type_of('f', 2):
            asm("cvt.f32.f16 %0, %1;" : "=f"(from_half) : "h"(((const unsigned short*)data)[i]));
            return from_half;
        case type_of('u', 8): return ((const u64*)data)[i];
        default: return load_integer(data, type, i);
    }
}

struct Comparison {
    u64 mismatches;
    u64 first_inverted;  // The complement, so that a maximum that starts at 0 finds the first index.
    u64 largest_bits;    // Positive doubles sort like their bits.
};

extern "C" __global__ void find_largest(const void* data, u64 type, u64 count, Comparison* result) {
    double largest = 0;
    for (u64 i = first_index(); i < count; i += stride()) {
        const double magnitude = fabs(load_real(data, type, i));
        if (isfinite(magnitude)) largest = fmax(largest, magnitude);
    }
    for (int offset = 16; offset; offset /= 2) largest = fmax(largest, __shfl_down_sync(~0u, largest, offset));
    if (threadIdx.x % 32 == 0) atomicMax(&result->largest_bits, u64(__double_as_longlong(largest)));
}

// `step` is 0 to compare every element with one value.
extern "C" __global__ void compare(const void* actual, u64 actual_type, const void* expected, u64 expected_type,
                                   u64 count, u64 step, u64 is_exact, double rtol, double atol, Comparison* result) {
    atol += rtol * __longlong_as_double(result->largest_bits);
    u64 mismatches = 0;
    for (u64 i = first_index(); i < count; i += stride()) {
        bool agrees;
        if (is_exact) {
            agrees = load_integer(actual, actual_type, i) == load_integer(expected, expected_type, i * step);
        } else {
            const double a = load_real(actual, actual_type, i), b = load_real(expected, expected_type, i * step);
            agrees = isfinite(b) ? fabs(a - b) <= atol + rtol * fabs(b) : a == b || (isnan(a) && isnan(b));
        }
        if (!agrees && !mismatches++) atomicMax(&result->first_inverted, ~i);
    }
    add_over_warp(&result->mismatches, mismatches);
}
