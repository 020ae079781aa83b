#include <linnet/autograd.h>
#include <linnet/conv.h>
#include <linnet/view.h>

#include "core/internal/check.h"
#include "core/internal/tensor_impl.h"
#include "ops/internal/window.h"

namespace linnet {
namespace {

/// A view of the columns as [N, C, kH, kW, outH, outW].
Tensor in_convolution_order(const Tensor& columns, ColumnOrder order) {
  return order == ColumnOrder::Convolution ? columns : permute(columns, {0, 3, 4, 5, 1, 2});
}

/// For each tap of the kernel, calls `body(pixels, cells)` with the pixels that it reads and the
/// cells of the columns that hold them, as two views of one shape. Padding is in neither.
template <typename Body>
void for_each_tap_view(const Window& window, const Tensor& image, const Tensor& columns,
                       Body body) {
  if (image.numel() == 0) return;
  const Shape& from = image.strides();
  const Shape& to = columns.strides();
  for (std::int64_t ky = 0; ky < window.y.taps; ++ky) {
    for (std::int64_t kx = 0; kx < window.x.taps; ++kx) {
      const Range ys = window.y.outputs_inside(ky);
      const Range xs = window.x.outputs_inside(kx);
      if (ys.size() == 0 || xs.size() == 0) continue;
      const Shape shape = {image.size(0), image.size(1), ys.size(), xs.size()};
      body(strided_view(image, shape,
                        {from[0], from[1], from[2] * window.y.stride, from[3] * window.x.stride},
                        window.y.position(ys.begin, ky) * from[2] +
                            window.x.position(xs.begin, kx) * from[3]),
           strided_view(columns, shape, {to[0], to[1], to[4], to[5]},
                        ky * to[2] + kx * to[3] + ys.begin * to[4] + xs.begin * to[5]));
    }
  }
}

std::vector<Attribute> column_attributes(const Window& window, ColumnOrder order) {
  const auto& [y, x] = window;
  return {{"kernel", Shape{y.taps, x.taps}},
          {"stride", Shape{y.stride, x.stride}},
          {"padding", Shape{y.pad, y.pad_after, x.pad, x.pad_after}},
          {"dilation", Shape{y.dilation, x.dilation}},
          {"order", static_cast<std::int64_t>(order)}};
}

}  // namespace

Tensor im2col(const Tensor& input, Size2d kernel, const Im2colOptions& options) {
  check_rank("im2col", "input", input, 4);
  const Size2d image = {input.size(2), input.size(3)};
  const Window window =
      make_window("im2col", image, kernel, options.stride, options.padding, options.dilation);
  Op op("im2col", {input}, column_attributes(window, options.order));
  const auto& [y, x] = window;
  const Tensor columns =
      zeros(options.order == ColumnOrder::Convolution
                ? Shape{input.size(0), input.size(1), y.taps, x.taps, y.output, x.output}
                : Shape{input.size(0), y.output, x.output, input.size(1), y.taps, x.taps},
            input.dtype());
  for_each_tap_view(window, input, in_convolution_order(columns, options.order),
                    [](const Tensor& pixels, const Tensor& cells) { cells.copy_(pixels); });
  return op.finish(columns, {}, [image, options](const BackwardContext& context) {
    return std::vector{col2im(context.grad(), image, options)};
  });
}

Tensor col2im(const Tensor& columns, Size2d image, const Im2colOptions& options) {
  check_floating("col2im", "columns", columns);
  check_rank("col2im", "columns", columns, 6);
  const Tensor ordered = in_convolution_order(columns.detach(), options.order);
  const Size2d kernel = {ordered.size(2), ordered.size(3)};
  const Window window =
      make_window("col2im", image, kernel, options.stride, options.padding, options.dilation);
  if (ordered.size(4) != window.y.output || ordered.size(5) != window.x.output) {
    fail("col2im: columns {} hold {}x{} windows, but a {}x{} image with these options has {}x{}",
         columns.shape(), ordered.size(4), ordered.size(5), image.height, image.width,
         window.y.output, window.x.output);
  }
  Op op("col2im", {columns}, column_attributes(window, options.order));
  const Tensor output =
      zeros({ordered.size(0), ordered.size(1), image.height, image.width}, columns.dtype());
  for_each_tap_view(window, output, ordered,
                    [](const Tensor& pixels, const Tensor& cells) { pixels.add_(cells); });
  return op.finish(output, {}, [kernel, options](const BackwardContext& context) {
    return std::vector{im2col(context.grad(), kernel, options)};
  });
}

}  // namespace linnet
