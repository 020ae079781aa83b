#pragma once

// The large headers that most kernel files parse. Highway's own cannot be among them, since each
// file includes those once for each instruction set.

#include <linnet/op_def.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/internal/parallel.h"
#include "core/internal/pool.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif
