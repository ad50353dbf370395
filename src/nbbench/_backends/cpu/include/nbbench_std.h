// The parts of the C++ library that kernels use, also under libcu++'s name.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <type_traits>
#include <utility>

namespace cuda {
namespace std = ::std;
}
