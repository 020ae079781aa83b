#include <linnet/arithmetic.h>
#include <linnet/indexing.h>
#include <linnet/upsample.h>
#include <linnet/view.h>

#include <vector>

#include "core/internal/check.h"

namespace linnet {
namespace {

/// From [-1, 1] to pixels, along an axis of this size.
Tensor pixel_positions(const Tensor& unit, std::int64_t size, const GridSampleOptions& options) {
  const double margin = options.align_corners ? 0 : 0.5;
  const double span = static_cast<double>(size - 1) + 2 * margin;
  Tensor along = (unit + 1) * (span / 2);
  if (options.padding == GridPadding::Zeros) return along - margin;
  if (options.padding == GridPadding::Reflection && span > 0) {
    along = abs(along - round(along / (2 * span)) * (2 * span));
  }
  // A point on the border gets no gradient, as in PyTorch.
  const Tensor at = along - margin;
  return where(at <= 0, 0, where(at >= size - 1, size - 1, at));
}

/// A pixel that each point reads along one axis. Outside the image its weight is 0.
struct GridTap {
  Tensor index;
  Tensor weight;
};

std::vector<GridTap> grid_taps(const Tensor& unit, std::int64_t size,
                               const GridSampleOptions& options) {
  const Tensor at = pixel_positions(unit, size, options);
  const auto tap = [&](const Tensor& pixel, const Tensor& weight) {
    const Tensor inside = (pixel >= 0) & (pixel < size);
    return GridTap{where(inside, pixel, 0).to(DType::Int64), where(inside, weight, 0)};
  };
  if (options.mode == UpsampleMode::Nearest) return {tap(round(at.detach()), 1 + 0 * at)};
  const Tensor before = floor(at.detach());
  return {tap(before, before + 1 - at), tap(before + 1, at - before)};
}

}  // namespace

Tensor grid_sample(const Tensor& input, const Tensor& grid, const GridSampleOptions& options) {
  check_floating("grid_sample", "input", input);
  check_rank("grid_sample", "input", input, 4);
  check_rank("grid_sample", "grid", grid, 4);
  const Shape& in = input.shape();
  check_optional("grid_sample", "grid", grid, {in[0], grid.size(1), grid.size(2), 2},
                 input.dtype());
  if (options.mode == UpsampleMode::Bicubic) fail("grid_sample: the mode cannot be bicubic");
  if (in[2] * in[3] == 0) fail("grid_sample: input {} has no pixels", in);

  const Tensor pixels = flatten(permute(input, {0, 2, 3, 1}), 0, 2);
  const Tensor first_rows = reshape(arange(in[0]) * in[2], {in[0], 1, 1});
  const std::vector<GridTap> columns = grid_taps(select(grid, 3, 0), in[3], options);
  Tensor total;
  for (const GridTap& y : grid_taps(select(grid, 3, 1), in[2], options)) {
    for (const GridTap& x : columns) {
      const Tensor term =
          pixels[(first_rows + y.index) * in[3] + x.index] * unsqueeze(y.weight * x.weight, 3);
      total = total.defined() ? total + term : term;
    }
  }
  return permute(total, {0, 3, 1, 2});
}

Tensor affine_grid(const Tensor& theta, const Shape& size, bool align_corners) {
  check_floating("affine_grid", "theta", theta);
  if (size.size() != 4 || size[2] < 1 || size[3] < 1 || theta.shape() != Shape{size[0], 2, 3}) {
    fail("affine_grid: theta is {} and the size {}, but they must be [N, 2, 3] and {{N, C, H, W}}",
         theta.shape(), size);
  }
  const auto centres = [&](std::int64_t count) {
    const double last = align_corners && count > 1 ? 1 : 1 - 1 / static_cast<double>(count);
    return linspace(-last, last, count, theta.dtype());
  };
  // Not a matrix product, which mixed precision would round by whole pixels.
  const auto column = [&](int index) {
    return reshape(select(theta, 2, index), {size[0], 1, 1, 2});
  };
  return (column(0) * reshape(centres(size[3]), {-1, 1}) + column(2)) +
         column(1) * reshape(centres(size[2]), {-1, 1, 1});
}

}  // namespace linnet
