#pragma once

#include <cstdint>
#include <string_view>

namespace linnet::nn {

/// The least height or width that a built-in model takes. 1 for any other name.
std::int64_t least_image_side(std::string_view name);

}  // namespace linnet::nn
