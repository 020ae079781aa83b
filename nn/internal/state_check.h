#pragma once

#include <linnet/module.h>

#include <string_view>

namespace linnet::nn {

/// Throws if `given` cannot be copied into `expected`. The Error gives the count and the first few
/// names for each kind of problem.
void check_state(std::string_view op, const TensorMap& expected, const TensorMap& given);

}  // namespace linnet::nn
