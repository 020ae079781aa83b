#include "ops/src/resampling.h"

#include <algorithm>

#include "core/src/check.h"
#include "core/src/dispatch.h"
#include "core/src/parallel.h"
#include "core/src/pool.h"
#include "core/src/tensor_impl.h"
#include "ops/src/layout.h"

namespace linnet {
namespace {

constexpr std::int64_t kMaxResampledSide = 1 << 24;

using Blends = std::vector<Blend>;  // One for each output position.

Blends adjoint_blends(const Blends& blends, std::int64_t inputs) {
  Blends adjoint(inputs);
  for (std::int64_t at = 0; at < std::ssize(blends); ++at) {
    for (const WeightedPosition& term : blends[at]) {
      adjoint[term.position].push_back({at, term.weight});
    }
  }
  return adjoint;
}

/// Each position of `from` is a run of `width` values, and so is `to`.
template <typename T>
void blend_runs(const Blend& blend, const T* from, std::int64_t width, T* __restrict to) {
  if (blend.empty()) std::fill_n(to, width, T{0});
  for (const WeightedPosition& term : blend) {
    const T* const run = from + term.position * width;
    const auto weight = static_cast<T>(term.weight);
    if (&term == blend.data()) {
      for (std::int64_t i = 0; i < width; ++i) to[i] = weight * run[i];
    } else {
      for (std::int64_t i = 0; i < width; ++i) to[i] += weight * run[i];
    }
  }
}

template <typename T>
void blend_line(const Blends& across, const T* line, std::int64_t depth, T* to) {
  if (depth == 1) {  // As a constant, it takes the inner loops away.
    for (const Blend& blend : across) blend_runs(blend, line, 1, to++);
  } else {
    for (std::size_t x = 0; x < across.size(); ++x) {
      blend_runs(across[x], line, depth, to + x * depth);
    }
  }
}

Tensor blend_images(const Tensor& input, const Blends& down, const Blends& across) {
  const Layout layout = layout_of(input);
  const Tensor source = input.contiguous(layout);
  const std::int64_t height = std::ssize(down);
  Tensor output =
      empty({input.size(0), input.size(1), height, std::ssize(across)}, input.dtype(), layout);
  // In row-major memory, each channel is an image of its own.
  const std::int64_t depth = layout == Layout::ChannelsLast ? input.size(1) : 1;
  const std::int64_t source_line = input.size(3) * depth;
  const std::int64_t source_image = input.size(2) * source_line;
  const std::int64_t target_line = output.size(3) * depth;
  const std::int64_t grain = kElementGrain / std::max(target_line, source_image / height);
  with_floating(input.dtype(), [&]<typename T>() {
    const T* const from = source.data<T>();
    T* const to = write_pointer<T>(output);
    parallel_for(output.numel() / target_line, grain, [&](Range lines) {
      const Scratch<T> blended(source_line);
      for (std::int64_t line = lines.begin; line < lines.end; ++line) {
        blend_runs(down[line % height], from + line / height * source_image, source_line,
                   blended.data());
        blend_line(across, blended.data(), depth, to + line * target_line);
      }
    });
  });
  return output;
}

}  // namespace

Tensor resample_op(std::string_view name, const Tensor& input, Size2d size, const BlendRule& rule,
                   std::vector<Attribute> attributes) {
  check_floating(name, "input", input);
  check_rank(name, "input", input, 4);
  const Size2d image = {input.size(2), input.size(3)};
  for (const std::int64_t side : {image.height, image.width, size.height, size.width}) {
    if (side < 1 || side > kMaxResampledSide) {
      fail("{}: cannot take input {} to {}x{}: each side must be from 1 to {}", name, input.shape(),
           size.height, size.width, kMaxResampledSide);
    }
  }
  attributes.push_back({"size", Shape{size.height, size.width}});
  Op op(name, {input}, attributes);
  const auto blends = [&](std::int64_t inputs, std::int64_t outputs) {
    Blends all(outputs);
    for (std::int64_t at = 0; at < outputs; ++at) all[at] = rule(at, inputs, outputs);
    return all;
  };
  const Blends down = blends(image.height, size.height);
  const Blends across = blends(image.width, size.width);
  return op.finish(blend_images(input, down, across), {}, [=](const BackwardContext& context) {
    return std::vector{blend_images(context.grad(), adjoint_blends(down, image.height),
                                    adjoint_blends(across, image.width))};
  });
}

}  // namespace linnet
