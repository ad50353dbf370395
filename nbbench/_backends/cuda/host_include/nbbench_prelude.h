// What goes before a program under nvcc. The C library is there as it is under NVRTC.
#pragma once

#include <float.h>
#include <stdint.h>
#include <stdio.h>

#include "nbbench_signature.h"
#include "nbbench_streams.h"
#include "nbbench_memory.h"
#include "nbbench_entries.h"
