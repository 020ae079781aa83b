#pragma once

#include <linnet/module.h>

#include <string_view>

namespace linnet::nn {

/// Throws one Error that lists every way in which `given` cannot be copied into `expected`.
void check_state(std::string_view op, const TensorMap& expected, const TensorMap& given);

}  // namespace linnet::nn
