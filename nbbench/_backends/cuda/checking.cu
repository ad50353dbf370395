// Passes over arrays, for checks. This follows support.cu, and cpu/reductions.py does the same on the host.
// Results start as zeros. Their layouts are those of the classes in protocol.py.

constexpr u64 PARTS = 64, STRETCH = 128;

#if __CUDA_ARCH__ < 600
// Cards before Pascal lack this overload.
__device__ void atomicAdd(double* total, double value) {
    u64* bits = reinterpret_cast<u64*>(total);
    for (u64 seen = *bits, assumed = ~seen; seen != assumed;) {
        assumed = seen;
        seen = atomicCAS(bits, assumed, __double_as_longlong(__longlong_as_double(assumed) + value));
    }
}
#endif

template <class T>
__device__ void add_over_warp(T* total, T own) {
    for (int offset = 16; offset; offset /= 2) own += __shfl_down_sync(~0u, own, offset);
    if (threadIdx.x % 32 == 0 && own != 0) atomicAdd(total, own);
}

__device__ void max_over_warp(u64* highest, u64 own) {
    for (int offset = 16; offset; offset /= 2) own = max(own, __shfl_down_sync(~0u, own, offset));
    if (threadIdx.x % 32 == 0 && own) atomicMax(highest, own);
}

struct Fingerprint {
    u64 checksums[PARTS], wrote_before, wrote_after;
};

// The grid is a multiple of PARTS, and each block serves one part.
extern "C" __global__ void fingerprint(const unsigned char* data, u64 nbytes, u64 hashing, u64 zone, u64 word, Fingerprint* result) {
    for (u64 i = first_index(); i < zone; i += stride()) {
        if ((data - zone)[i] != guard_byte(word, i)) result->wrote_before = 1;
        if (data[nbytes + i] != guard_byte(word, i)) result->wrote_after = 1;
    }
    if (!hashing) return;
    const u64 head = min(nbytes, -u64(data) % 16), pairs = (nbytes - head) / 16, tail = head + 16 * pairs;
    const u64 part = blockIdx.x % PARTS, part_size = (pairs + PARTS - 1) / PARTS, end = min(pairs, (part + 1) * part_size);
    u64 sum = 0;
    for (u64 i = part * part_size + blockIdx.x / PARTS * blockDim.x + threadIdx.x; i < end; i += stride() / PARTS) {
        const ulonglong2 pair = reinterpret_cast<const ulonglong2*>(data + head)[i];
        sum += mix(mix(pair.x + (i + 1) * 0x9e3779b97f4a7c15ull) ^ pair.y);
    }
    if (const u64 i = first_index(); i < 16) {
        if (i < head) sum += mix(i << 8 | data[i]);
        if (tail + i < nbytes) sum += mix((i + 16) << 8 | data[tail + i]);
    }
    add_over_warp(&result->checksums[part], sum);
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
        case type_of('E', 1): return Float8<3>::value_of(((const unsigned char*)data)[i]);
        case type_of('f', 1): return Float8<2>::value_of(((const unsigned char*)data)[i]);
        case type_of('u', 8): return ((const u64*)data)[i];
        default: return load_integer(data, type, i);
    }
}

// Maps doubles to integers that sort as they do, and are never 0.
__device__ u64 ordered(double value) {
    const u64 bits = __double_as_longlong(value);
    return bits >> 63 ? ~bits : bits | 1ull << 63;
}

struct Summary {
    u64 finite;
    double total, squares;
    u64 negated_lowest, highest;  // Both are ordered(), so that a maximum finds them.
    u64 overflowed;
};

extern "C" __global__ void summarise(const void* data, u64 type, u64 count, Summary* result) {
    Summary own{};
    for (u64 i = first_index(); i < count; i += stride()) {
        const double value = load_real(data, type, i);
        if (isfinite(value)) {
            ++own.finite;
            own.total += value;
            own.squares += value * value;
            own.negated_lowest = max(own.negated_lowest, ordered(-value));
            own.highest = max(own.highest, ordered(value));
        } else if (isnan(value) || value > 0) {
            ++own.overflowed;
        }
    }
    add_over_warp(&result->finite, own.finite);
    add_over_warp(&result->total, own.total);
    add_over_warp(&result->squares, own.squares);
    max_over_warp(&result->negated_lowest, own.negated_lowest);
    max_over_warp(&result->highest, own.highest);
    add_over_warp(&result->overflowed, own.overflowed);
}

struct Comparison {
    u64 mismatches;
    u64 first_inverted;  // The complement, so that a maximum that starts at 0 finds the first index.
    double expected_sum, error_sum, mean_error_sum, shift_error_sum;
    u64 small, small_lost;
    u64 largest_small;  // Positive doubles sort like their bits.
};

// `step` is 0 to compare every element with one value.
extern "C" __global__ void compare(const void* actual, u64 actual_type, const void* expected, u64 expected_type, u64 count,
                                   u64 step, u64 is_exact, double rtol, double atol, double scale, double mean,
                                   double least_small, double ceiling, Comparison* result) {
    auto square = [inverse = 1 / scale](double value) { return value * inverse * (value * inverse); };
    Comparison own{};
    for (u64 i = first_index(); i < count; i += stride()) {
        const double got = load_real(actual, actual_type, i), wanted = load_real(expected, expected_type, i * step);
        const double magnitude = fabs(wanted), error = fabs(got - wanted);
        bool agrees = true;
        if (!isfinite(wanted)) {
            agrees = got == wanted || (isnan(got) && isnan(wanted));
        } else if (magnitude < ceiling) {
            agrees = is_exact ? load_integer(actual, actual_type, i) == load_integer(expected, expected_type, i * step)
                              : error <= atol + rtol * magnitude;
            const double before = i ? load_real(expected, expected_type, (i - 1) * step) : wanted;
            own.expected_sum += square(wanted);
            own.error_sum += square(error);
            own.mean_error_sum += square(wanted - mean);
            if (isfinite(before)) own.shift_error_sum += square(wanted - before);
        }
        if (least_small <= magnitude && magnitude < atol) {
            ++own.small;
            if (error >= magnitude / 2) ++own.small_lost;
            own.largest_small = max(own.largest_small, u64(__double_as_longlong(magnitude)));
        }
        if (!agrees && !own.mismatches++) own.first_inverted = ~i;
    }
    add_over_warp(&result->mismatches, own.mismatches);
    max_over_warp(&result->first_inverted, own.first_inverted);
    add_over_warp(&result->expected_sum, own.expected_sum);
    add_over_warp(&result->error_sum, own.error_sum);
    add_over_warp(&result->mean_error_sum, own.mean_error_sum);
    add_over_warp(&result->shift_error_sum, own.shift_error_sum);
    add_over_warp(&result->small, own.small);
    add_over_warp(&result->small_lost, own.small_lost);
    max_over_warp(&result->largest_small, own.largest_small);
}

// A warp takes one stretch at a time. The result has its error as a float, above its number.
extern "C" __global__ void worst_stretch(const void* actual, u64 actual_type, const void* expected, u64 expected_type,
                                         u64 count, u64 step, double scale, double floor, u64* result) {
    auto square = [inverse = 1 / scale](double value) { return value * inverse * (value * inverse); };
    u64 worst = 0;
    for (u64 stretch = first_index() / 32; stretch * STRETCH < count; stretch += stride() / 32) {
        const u64 start = stretch * STRETCH, end = min(count, start + STRETCH);
        double errors = 0, sizes = 0;
        for (u64 i = start + threadIdx.x % 32; i < end; i += 32) {
            const double wanted = load_real(expected, expected_type, i * step);
            if (isfinite(wanted)) errors += square(load_real(actual, actual_type, i) - wanted), sizes += square(wanted);
        }
        for (int offset = 16; offset; offset /= 2) {
            errors += __shfl_xor_sync(~0u, errors, offset);
            sizes += __shfl_xor_sync(~0u, sizes, offset);
        }
        const float error = sqrt(errors / fmax(sizes, square(floor) * (end - start)));
        if (error > 0) worst = max(worst, u64(__float_as_uint(error)) << 32 | stretch);
    }
    max_over_warp(result, worst);
}

// A block is a multiple of PARTS, so each thread stays in one column.
extern "C" __global__ void sketch(const void* data, u64 type, u64 count, double (*result)[PARTS]) {
    double sum = 0, squares = 0, others = 0;
    for (u64 i = first_index(); i < count; i += stride()) {
        const double value = load_real(data, type, i);
        if (isfinite(value)) {
            sum += mix(i + 1) & 1 ? value : -value;
            squares += value * value;
        } else {
            ++others;
        }
    }
    const unsigned column = threadIdx.x % PARTS;
    if (sum != 0) atomicAdd(&result[0][column], sum);
    if (squares != 0) atomicAdd(&result[1][column], squares);
    if (others != 0) atomicAdd(&result[2][column], others);
}
