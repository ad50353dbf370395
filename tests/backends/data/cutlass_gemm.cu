// c = a × b on tensor cores, with CUTLASS's default tiles. b is given transposed.
#include <cutlass/gemm/device/gemm.h>

using Half = cutlass::half_t;
using Rows = cutlass::layout::RowMajor;
using Gemm = cutlass::gemm::device::Gemm<Half, Rows, Half, cutlass::layout::ColumnMajor, float, Rows, float,
                                         cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80>;

extern "C" cudaError_t gemm(const Half* a, const Half* b, float* c, int n) {
    const cutlass::Status status = Gemm()({{n, n, n}, {a, n}, {b, n}, {c, n}, {c, n}, {1.0f, 0.0f}});
    return status == cutlass::Status::kSuccess ? cudaSuccess : cudaErrorInvalidValue;
}
