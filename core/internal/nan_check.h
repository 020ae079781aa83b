#pragma once

#include <linnet/tensor.h>

#include <string_view>
#include <vector>

namespace linnet {

/// Whether a `DetectNan` is on for this thread.
bool detects_nan();

/// Throws if there is a NaN in the outputs of `op`. Any tensor may be none.
void check_no_nan(std::string_view op, std::string_view pass, const std::vector<Tensor>& inputs,
                  const std::vector<Tensor>& outputs);

}  // namespace linnet
