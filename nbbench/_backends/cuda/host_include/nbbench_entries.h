// The functions that library.py calls. They follow the user's text, whose macros may take any plain name.
#pragma once

#include <exception>
#include <type_traits>
#include <utility>

namespace nbbench {

// Its mangled name carries a function's parameter codes out of the compiler.
template <int INDEX, class Codes>
__global__ void signature() {}

inline const char* problem(cudaError_t status) { return status ? cudaGetErrorName(status) : nullptr; }

// A copy, since the packed bytes need not be aligned.
template <class T>
struct Argument {
    alignas(T) char bytes[sizeof(T)];
    explicit Argument(const void* packed) { memcpy(bytes, packed, sizeof(T)); }
    T& get() { return *reinterpret_cast<T*>(bytes); }
};
template <>
struct Argument<cudaStream_t> {
    cudaStream_t stream;
    explicit Argument(const void* packed) : stream(*static_cast<const cudaStream_t*>(packed)) {
        if (!stream) stream = running.call->stream;
    }
    cudaStream_t& get() { return stream; }
};

template <class Result, class... Types, size_t... PLACES>
void invoke(Result (*function)(Types...), void** arguments, std::index_sequence<PLACES...>) {
    if constexpr (std::is_same_v<Result, cudaError_t>)
        note(function(Argument<std::decay_t<Types>>(arguments[PLACES]).get()...), "it returned");
    else
        function(Argument<std::decay_t<Types>>(arguments[PLACES]).get()...);
}

// Returns whether it has failed.
template <class Result, class... Types>
int run(Result (*function)(Types...), Call* call, void** arguments) {
    begin(call);
    new_block_count = 0;
    try {
        invoke(function, arguments, std::index_sequence_for<Types...>());
    } catch (const std::exception& error) {
        fail("it threw", error.what());
    } catch (...) {
        fail("it threw", "an exception");
    }
    end();
    return call->error[0] != 0;
}

}  // namespace nbbench

#define NBBENCH_EXPORT extern "C" __attribute__((visibility("default")))

#define NBBENCH_SIGNATURE(index, ...) \
    void* nbbench_signature_##index = (void*)&nbbench::signature<index, decltype(nbbench::codes_of(&__VA_ARGS__))>;

#define NBBENCH_ADDRESS(...) (void*)static_cast<decltype(nbbench::as_kernel(&__VA_ARGS__))>(&__VA_ARGS__)

// In the PTX, the first variable shows the kernel's mangled name.
#define NBBENCH_KERNEL(index, ...)                                                                        \
    __device__ void* nbbench_symbol_##index = NBBENCH_ADDRESS(__VA_ARGS__);                               \
    NBBENCH_SIGNATURE(index, __VA_ARGS__)                                                                 \
    NBBENCH_EXPORT const char* nbbench_kernel_##index(cudaFunction_t* nbbench_found) {                    \
        return nbbench::problem(cudaGetFuncBySymbol(nbbench_found, NBBENCH_ADDRESS(__VA_ARGS__)));        \
    }

#define NBBENCH_LAUNCHER(index, name)                                                                     \
    NBBENCH_SIGNATURE(index, name)                                                                        \
    NBBENCH_EXPORT int nbbench_launcher_##index(nbbench::Call* nbbench_call, void** nbbench_arguments) {  \
        return nbbench::run(&name, nbbench_call, nbbench_arguments);                                      \
    }

#define NBBENCH_VARIABLE(index, name)                                                                     \
    NBBENCH_EXPORT const char* nbbench_variable_##index(void** nbbench_found) {                           \
        return nbbench::problem(cudaGetSymbolAddress(nbbench_found, name));                               \
    }
