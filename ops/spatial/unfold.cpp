#include <linnet/indexing.h>
#include <linnet/unfold.h>
#include <linnet/view.h>

#include <algorithm>
#include <vector>

#include "core/internal/check.h"

namespace linnet {
namespace {

/// Returns the windows along an axis, which counts from the end. The positions within a window get
/// a new axis, third from the end.
Tensor windows_along(const Tensor& input, int axis, std::int64_t kernel, std::int64_t stride,
                     std::int64_t dilation) {
  const std::int64_t starts = input.size(axis) - (kernel - 1) * dilation;
  std::vector<Tensor> taps;
  taps.reserve(kernel);
  for (std::int64_t tap = 0; tap < kernel; ++tap) {
    taps.push_back(slice(input, axis, tap * dilation, tap * dilation + starts, stride));
  }
  return stack(taps, -3);
}

}  // namespace

Tensor unfold(const Tensor& input, Size2d kernel, const UnfoldOptions& options) {
  check_rank("unfold", "input", input, 4);
  const auto& [stride, padding, dilation] = options;
  if (std::min({kernel.height, kernel.width, stride.height, stride.width, dilation.height,
                dilation.width}) < 1 ||
      std::min(padding.height, padding.width) < 0) {
    fail("unfold: the kernel, stride and dilation must be at least 1, and the padding at least 0");
  }
  const Tensor padded =
      padding == 0 ? input
                   : pad(input, {padding.width, padding.width, padding.height, padding.height});
  if (kernel.height > (padded.size(2) + dilation.height - 1) / dilation.height ||
      kernel.width > (padded.size(3) + dilation.width - 1) / dilation.width) {
    fail("unfold: a {}x{} kernel with this dilation does not fit into the padded input {}",
         kernel.height, kernel.width, padded.shape());
  }
  const Tensor rows = windows_along(padded, -2, kernel.height, stride.height, dilation.height);
  const Tensor windows = windows_along(rows, -1, kernel.width, stride.width, dilation.width);
  return flatten(flatten(windows, 4), 1, 3);
}

}  // namespace linnet
