#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linnet/tensor.h>

#include <string>
#include <string_view>
#include <utility>

template <>
struct fmt::formatter<linnet::DType> : fmt::formatter<std::string_view> {
  auto format(linnet::DType dtype, fmt::format_context& context) const {
    return fmt::formatter<std::string_view>::format(linnet::to_string(dtype), context);
  }
};

namespace linnet {

// fmt is used header-only, so that the runtime needs no library. Its `format` would then be
// compiled again in every folder. Within `linnet`, `fmt::format` is therefore this one, which is
// compiled once.
namespace fmt {
using namespace ::fmt;

std::string format_arguments(string_view text, format_args arguments);

template <typename... Args>
std::string format(format_string<Args...> text, Args&&... args) {
  return format_arguments(text, ::fmt::make_format_args(args...));
}
}  // namespace fmt

/// Throws an Error. A Shape formats as `[8, 3]`, a DType as `float32`.
template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

// `op` and `role` name the function and its argument in the message.
void check_defined(std::string_view op, std::string_view role, const Tensor& tensor);
void check_floating(std::string_view op, std::string_view role, const Tensor& tensor);
void check_rank(std::string_view op, std::string_view role, const Tensor& tensor, int rank);
/// Passes a tensor that is none.
void check_optional(std::string_view op, std::string_view role, const Tensor& tensor,
                    const Shape& shape, DType dtype);

/// Turns an axis in [-rank, rank) into one in [0, rank).
int wrap_axis(std::string_view op, int axis, int rank);

}  // namespace linnet
