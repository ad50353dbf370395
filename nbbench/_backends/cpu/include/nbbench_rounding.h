// Conversions to and from the 16-bit formats. Compilers differ in how they round _Float16.
#pragma once

#include "nbbench_prelude.h"

namespace nbbench {

template <int fraction_bits>
inline unsigned short narrow(double value) {
    constexpr int bias = (1 << (14 - fraction_bits)) - 1;
    constexpr unsigned infinity = 0x7fff >> fraction_bits << fraction_bits;
    constexpr uint64_t leading_one = uint64_t(1) << 52;
    if (value != value) return 0x7fff;
    const uint64_t bits = bit_cast<uint64_t>(value);
    const unsigned sign = bits >> 48 & 0x8000;
    const int exponent = int(bits >> 52 & 0x7ff) - 1023 + bias;
    if (exponent > 2 * bias) return sign | infinity;
    const int normal_exponent = max(exponent, 1);
    const int dropped = 52 - fraction_bits + normal_exponent - exponent;
    if (dropped > 53) return sign;
    const uint64_t digits = (bits & (leading_one - 1)) | leading_one;
    const uint64_t under_half = (uint64_t(1) << (dropped - 1)) - 1, is_odd = digits >> dropped & 1;
    const uint64_t rounded = (digits + under_half + is_odd) >> dropped;
    // The leading one, and any carry from rounding, add to the exponent.
    return sign | (((normal_exponent - 1) << fraction_bits) + rounded);
}

template <int fraction_bits>
inline float widen(unsigned short bits) {
    if (fraction_bits == 7) return __uint_as_float(unsigned(bits) << 16);
    const unsigned sign = (bits & 0x8000u) << 16, shifted = (bits & 0x7fffu) << 13;
    if ((bits & 0x7c00) == 0x7c00) return __uint_as_float(sign | 0x7f800000 | shifted);
    // The factor makes up for the other bias, for subnormal numbers too.
    return __uint_as_float(sign | shifted) * 0x1p112f;
}

}  // namespace nbbench
