// Dynamic shared memory. The compiler's command line gives NBBENCH_MAX_SHARED_BYTES.
#pragma once

namespace nbbench {

constexpr unsigned shared_guard_bytes = 256;
constexpr unsigned char shared_guard = 0xff;

alignas(1024) static unsigned char dynamic_shared[NBBENCH_MAX_SHARED_BYTES + shared_guard_bytes];

inline void poison_shared(unsigned bytes, unsigned word) {
    for (unsigned start = 0; start < bytes; start += 4) __builtin_memcpy(dynamic_shared + start, &word, 4);
    __builtin_memset(dynamic_shared + bytes, shared_guard, shared_guard_bytes);
}

inline bool shared_guard_is_intact(unsigned bytes) {
    unsigned char changed = 0;
    for (size_t i = 0; i < shared_guard_bytes; ++i) changed |= (dynamic_shared + bytes)[i] ^ shared_guard;
    return !changed;
}

}  // namespace nbbench

// rewrite.py turns each `extern __shared__` variable into a reference that starts as this.
template <class Reference>
inline Reference nbbench_dynamic_shared() {
    return reinterpret_cast<Reference>(nbbench::dynamic_shared);
}
