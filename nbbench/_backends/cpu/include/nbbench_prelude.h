// What every kernel gets without naming a header.
#pragma once

#include "nbbench_libc.h"

#include "nbbench_aliases.h"
#include "nbbench_vectors.h"

#include "nbbench_atomics.h"
#include "nbbench_barriers.h"
#include "nbbench_intrinsics.h"
#include "nbbench_launch.h"
#include "nbbench_math.h"
#include "nbbench_warp.h"

// Programs may name these without using them.
namespace cub {}
namespace cuda {}
namespace nvcuda::wmma {}
