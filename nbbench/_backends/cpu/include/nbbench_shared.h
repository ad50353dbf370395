// Dynamic shared memory. The compiler's command line gives NBBENCH_MAX_SHARED_BYTES.
#pragma once

namespace nbbench {

constexpr unsigned shared_guard_bytes = 256;
constexpr unsigned char shared_poison = 0xff;  // NaN as a float, -1 as an integer.

alignas(1024) static unsigned char dynamic_shared[NBBENCH_MAX_SHARED_BYTES + shared_guard_bytes];

inline void poison_shared(unsigned bytes) {
    __builtin_memset(dynamic_shared, shared_poison, bytes + shared_guard_bytes);
}

inline bool shared_guard_is_intact(unsigned bytes) {
    unsigned char changed = 0;
    for (size_t i = 0; i < shared_guard_bytes; ++i) changed |= (dynamic_shared + bytes)[i] ^ shared_poison;
    return !changed;
}

}  // namespace nbbench

// rewrite.py turns each `extern __shared__` variable into a reference that starts as this.
template <class Reference>
inline Reference nbbench_dynamic_shared() {
    return reinterpret_cast<Reference>(nbbench::dynamic_shared);
}
