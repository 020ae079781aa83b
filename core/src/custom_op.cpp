#include <linnet/custom_op.h>

#include "core/internal/check.h"

namespace linnet {

Tensor custom_op(std::string_view name, std::vector<Tensor> inputs, const ForwardFunction& forward,
                 BackwardFunction backward) {
  if (!forward) fail("{}: the op has no forward function", name);
  Op op(name, std::move(inputs));
  std::vector<Tensor> saved;
  const Tensor output = forward(saved);
  return op.finish(output, saved, std::move(backward));
}

}  // namespace linnet
