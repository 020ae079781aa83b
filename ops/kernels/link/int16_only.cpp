#include "ops/kernels/link/int16_only.h"

#include <linnet/mixed_precision.h>
#include <linnet/tensor.h>

#include <mutex>

namespace linnet {

// Every caller of such a kernel refers to this function, which draws this file into the program.
void kernels::fail_without_int16() {
  throw Error("a kernel for int16 was called, but no MixedPrecision has linked it");
}

void detail::link_int16_kernels() {
  static std::once_flag is_linked;
  std::call_once(is_linked, [] {
    kernels::link_attention_int16();
    kernels::link_batched_int16();
    kernels::link_gemm_int16();
    kernels::link_winograd_int16();
  });
}

}  // namespace linnet
