#include <cublasLt.h>
#include <cuda_bf16.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(ENABLE_FP32)
typedef float floatX;
#else
typedef __nv_bfloat16 floatX;
#endif

#define WARP_SIZE 32U

static cublasLtHandle_t lt_handle;
static size_t workspace_bytes = 32 * 1024 * 1024;
extern cudaDeviceProp device_properties;

template <class T>
__host__ __device__ T ceil_div(T a, T b) { return (a + b - 1) / b; }

float* random_floats(size_t count) {
    float* values = (float*)malloc(count * sizeof(float));
    for (size_t i = 0; i < count; i++) values[i] = rand() / (float)RAND_MAX;
    return values;
}
