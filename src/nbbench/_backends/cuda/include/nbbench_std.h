// The parts of the C++ library that kernels use, served by libcu++.
#pragma once

#include <cuda/std/array>
#include <cuda/std/cmath>
#include <cuda/std/cstddef>
#include <cuda/std/limits>
#include <cuda/std/type_traits>
#include <cuda/std/utility>

namespace std {
using namespace ::cuda::std;
using ::max;
using ::min;
}
