// The parts of the C++ library that kernels use most, also under libcu++'s name.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <type_traits>
#include <utility>

#include "nbbench_libc.h"

namespace std {
using ::ceilf, ::cosf, ::expf, ::fabsf, ::floorf, ::logf, ::powf, ::sinf, ::sqrtf, ::tanhf;
using ::memcpy, ::memset, ::printf;
}

namespace cuda {
namespace std = ::std;
}
