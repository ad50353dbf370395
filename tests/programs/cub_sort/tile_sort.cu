#include <cub/cub.cuh>
#include <thrust/device_vector.h>

using namespace cub;

CachingDeviceAllocator allocator(true);

// Sorts each tile, and writes its sum.
template <int THREADS, int ITEMS>
__launch_bounds__(THREADS) __global__ void tile_sort(const int* keys, int* ordered, int* sums)
{
    using Load = BlockLoad<int, THREADS, ITEMS, BLOCK_LOAD_TRANSPOSE>;
    using Sort = cub::BlockRadixSort<int, THREADS, ITEMS>;
    typedef cub::BlockReduce<int, THREADS> Reduce;
    __shared__ union {
        typename Load::TempStorage load;
        typename Sort::TempStorage sort;
        typename Reduce::TempStorage reduce;
    } storage;

    int items[ITEMS];
    const int first = blockIdx.x * THREADS * ITEMS;
    Load(storage.load).Load(keys + first, items);
    __syncthreads();
    int sum = Reduce(storage.reduce).Sum(items);
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
    __syncthreads();
    Sort(storage.sort).SortBlockedToStriped(items);
    StoreDirectStriped<THREADS>(threadIdx.x, ordered + first, items);
}

size_t scratch_bytes(thrust::device_vector<int>& keys)
{
    size_t bytes = 0;
    cub::DeviceRadixSort::SortKeys(nullptr, bytes, keys.data().get(), keys.data().get(), keys.size());
    return bytes;
}
