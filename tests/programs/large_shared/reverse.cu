#include <cuda_runtime.h>

template <class T>
struct SharedMemory {
    __device__ inline operator T*() {
        extern __shared__ __align__(16) unsigned char bytes[];
        return reinterpret_cast<T*>(bytes);
    }
};

template <class T = float>
__global__ void reverse_rows(const T* rows, T* mirrored, int length) {
    T* staged = SharedMemory<T>();
    const size_t first = size_t(blockIdx.x) * length;
    for (int i = threadIdx.x; i < length; i += blockDim.x) staged[i] = rows[first + i];
    __syncthreads();
    for (int i = threadIdx.x; i < length; i += blockDim.x) mirrored[first + i] = staged[length - 1 - i];
}

template __global__ void reverse_rows<float>(const float*, float*, int);

void allow(int bytes) {
    cudaFuncSetAttribute(reverse_rows<float>, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
}
