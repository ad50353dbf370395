#include <cub/cub.cuh>
#include <thrust/execution_policy.h>
#include <thrust/sort.h>

extern "C" cudaError_t total(const float* x, float* sum, int n, char* scratch, size_t room, cudaStream_t stream) {
    return cub::DeviceReduce::Sum(scratch, room, x, sum, n, stream);
}

extern "C" cudaError_t scan(const int* keys, int* y, int n, char* scratch, size_t room) {
    return cub::DeviceScan::InclusiveSum(scratch, room, keys, y, n);
}

extern "C" cudaError_t radix_sort(const int* keys, int* y, int n, char* scratch, size_t room) {
    return cub::DeviceRadixSort::SortKeys(scratch, room, keys, y, n);
}

extern "C" void sort(int* keys, int n) { thrust::sort(thrust::device, keys, keys + n); }
