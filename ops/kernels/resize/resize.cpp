#include "ops/kernels/resize/resize.h"

#include <algorithm>

#include "core/internal/dispatch.h"
#include "core/internal/parallel.h"
#include "core/internal/pool.h"

namespace linnet::kernels {
namespace {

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

}  // namespace

void resize_images(const Resize& resize, const void* input, void* output) {
  const std::int64_t height = std::ssize(resize.down);
  const std::int64_t source_line = resize.width * resize.depth;
  const std::int64_t source_image = resize.height * source_line;
  const std::int64_t target_line = std::ssize(resize.across) * resize.depth;
  if (target_line == 0) return;
  const std::int64_t grain = kElementGrain / std::max(target_line, source_image / height);
  with_floating(resize.dtype, [&]<typename T>() {
    parallel_for(resize.images * height, grain, [&](Range lines) {
      const Scratch<T> blended(source_line);
      for (std::int64_t line = lines.begin; line < lines.end; ++line) {
        blend_runs(resize.down[line % height],
                   static_cast<const T*>(input) + line / height * source_image, source_line,
                   blended.data());
        blend_line(resize.across, blended.data(), resize.depth,
                   static_cast<T*>(output) + line * target_line);
      }
    });
  });
}

}  // namespace linnet::kernels
