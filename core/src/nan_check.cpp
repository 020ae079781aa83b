#include "core/internal/nan_check.h"

#include <linnet/autograd.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/internal/check.h"

namespace linnet {
namespace {

thread_local bool nan_mode = false;

template <typename Test>
bool any_value(const std::vector<Tensor>& tensors, Test test) {
  return std::any_of(tensors.begin(), tensors.end(), [&](const Tensor& tensor) {
    if (!tensor.defined() || !is_floating(tensor.dtype())) return false;
    const std::vector<double> values = tensor.to_vector<double>();
    return std::any_of(values.begin(), values.end(), test);
  });
}

}  // namespace

DetectNan::DetectNan(bool enabled) : was_enabled_(std::exchange(nan_mode, enabled)) {}
DetectNan::~DetectNan() { nan_mode = was_enabled_; }
bool detects_nan() { return nan_mode; }

void check_no_nan(std::string_view op, std::string_view pass, const std::vector<Tensor>& inputs,
                  const std::vector<Tensor>& outputs) {
  const auto is_nan = [](double value) { return std::isnan(value); };
  if (!any_value(outputs, is_nan)) return;
  std::vector<Shape> shapes;
  for (const Tensor& input : inputs) {
    if (input.defined()) shapes.push_back(input.shape());
  }
  // Every op is checked, so a NaN that came in was in the data or the weights.
  const std::string_view cause = any_value(inputs, is_nan) ? "already hold one"
                                 : any_value(inputs, [](double value) { return std::isinf(value); })
                                     ? "hold an infinity"
                                     : "are finite";
  fail("{}: its {} is the first to give NaN; its inputs {} {}", op, pass, fmt::join(shapes, ", "),
       cause);
}

}  // namespace linnet
