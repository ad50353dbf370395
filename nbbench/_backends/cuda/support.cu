// nbbench's own kernels. Every parameter has 8 bytes, which is all that support.py packs.

using u64 = unsigned long long;

// An element type: its NumPy kind ('B' for bfloat16, 'E' for e4m3) times 256, plus its size.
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

extern "C" __global__ void spin(u64 cycles) {
    for (const u64 start = clock64(); clock64() - start < cycles;) {}
}

// Lies in pinned host memory. watcher.py has the same layout.
struct Seen {
    u64 nanoseconds, cycles, gaps, lost;
};

// Reads the timer again and again. It jumps only where the GPU has run another process.
extern "C" __global__ void watch(Seen* result, u64 duration, u64 least_gap) {
    Seen seen = {};
    const u64 start = now();
    u64 last = start, last_cycles = clock64();
    while (last - start < duration) {
        const u64 cycles = clock64(), time = now();
        if (time - last > least_gap) {
            seen.gaps += 1;
            seen.lost += time - last;
            // This may be another multiprocessor now, with a count of its own.
            last_cycles = clock64();
        } else {
            seen.cycles += cycles - last_cycles;
            last_cycles = cycles;
        }
        last = time;
    }
    seen.nanoseconds = last - start;
    *result = seen;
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

// A launch finds in shared memory what the last one left.
extern "C" __global__ void poison_shared(u64 nbytes, u64 bits) {
    extern __shared__ u64 shared_words[];
    volatile u64* words = shared_words;
    for (unsigned i = threadIdx.x; i < nbytes / 8; i += blockDim.x) words[i] = bits;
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

// Box and Muller's transform, of 24 bits for each of its two uniform numbers.
__device__ float normal(u64 bits) {
    const float radius = float((bits >> 40) + 1) * 0x1p-24f, angle = float(bits >> 16 & 0xffffff) * 0x1p-23f;
    return sqrtf(-2 * logf(radius)) * cospif(angle);
}

extern "C" __global__ void fill_normal(void* data, u64 count, u64 type, u64 seed) {
    switch (type) {
        case type_of('f', 8):
            // The unused bits fill the low digits, so that a kernel which drops to float shows it.
            return fill<double>(data, count, seed, [](u64 bits) { return normal(bits) * (1 + (bits & 0xffff) * 0x1p-39); });
        case type_of('f', 4): return fill<float>(data, count, seed, [](u64 bits) { return normal(bits); });
        case type_of('f', 2): return fill<unsigned short>(data, count, seed, [](u64 bits) { return to_half(normal(bits)); });
        case type_of('B', 2):
            return fill<unsigned short>(data, count, seed, [](u64 bits) { return (__float_as_uint(normal(bits)) + 0x8000) >> 16; });
        case type_of('E', 1): return fill<unsigned char>(data, count, seed, [](u64 bits) { return Float8<3>::from(normal(bits)); });
        case type_of('f', 1): return fill<unsigned char>(data, count, seed, [](u64 bits) { return Float8<2>::from(normal(bits)); });
    }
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
        case type_of('E', 1): return fill<unsigned char>(data, count, seed, [=](u64 bits) { return Float8<3>::from(real(bits, 4)); });
        case type_of('f', 1): return fill<unsigned char>(data, count, seed, [=](u64 bits) { return Float8<2>::from(real(bits, 3)); });
    }
    switch (type % 256) {
        case 1: return fill<unsigned char>(data, count, seed, integer);
        case 2: return fill<unsigned short>(data, count, seed, integer);
        case 4: return fill<unsigned>(data, count, seed, integer);
        case 8: return fill<u64>(data, count, seed, integer);
    }
}
