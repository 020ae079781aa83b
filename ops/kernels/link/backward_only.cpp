#include "ops/kernels/link/backward_only.h"

#include <linnet/tensor.h>

#include <mutex>

#include "core/internal/tape.h"

namespace linnet {

// Every caller of such a kernel refers to this function, which draws this file into the program.
void kernels::fail_before_backward() {
  throw Error("a kernel for gradients was called, but backward has not linked it");
}

void link_backward_kernels() {
  static std::once_flag is_linked;
  std::call_once(is_linked, [] {
    kernels::link_attention_backward();
    kernels::link_depthwise_backward();
    kernels::link_formula_backward();
    kernels::link_group_norm_backward();
    kernels::link_pool_backward();
    kernels::link_reader_backward();
    kernels::link_winograd_backward();
    kernels::link_writer_backward();
  });
}

}  // namespace linnet
