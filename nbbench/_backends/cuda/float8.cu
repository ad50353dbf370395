// 8-bit floats, without cuda_fp8.h, which is slow to compile. DIGITS is 3 for e4m3, and 2 for e5m2.

template <int DIGITS>
struct Float8 {
    static constexpr int BIAS = (1 << (6 - DIGITS)) - 1, LEAST_EXPONENT = 1 - BIAS;

    // Rounds to the nearest. The value must lie in the type's range.
    static __device__ unsigned char from(float value) {
        const unsigned bits = __float_as_uint(value);
        const int exponent = max(int(bits >> 23 & 255) - 127, int(LEAST_EXPONENT));
        const int steps = rintf(ldexpf(fabsf(value), DIGITS - exponent));
        return (bits >> 31 << 7) + ((exponent - LEAST_EXPONENT) << DIGITS) + steps;
    }

    static __device__ float value_of(unsigned char code) {
        const int field = (code & 127) >> DIGITS, fraction = code & ((1 << DIGITS) - 1);
        const int steps = field ? fraction + (1 << DIGITS) : fraction;
        float magnitude = ldexpf(steps, max(field, 1) - BIAS - DIGITS);
        // e4m3 has no infinity, and only one NaN for each sign.
        if (DIGITS == 3 ? (code & 127) == 127 : field == 31) magnitude = __uint_as_float(fraction ? 0x7fc00000 : 0x7f800000);
        return code & 128 ? -magnitude : magnitude;
    }
};

