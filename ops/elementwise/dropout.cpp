#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/dropout.h>
#include <linnet/random.h>

#include "core/internal/check.h"
#include "core/internal/dispatch.h"
#include "core/internal/parallel.h"
#include "core/internal/tensor_impl.h"
#include "ops/internal/batch_share.h"

namespace linnet {
namespace {

/// 0 or 1 / (1 - probability) for each element. Every sample draws from its own stream in
/// row-major order, so neither threads, ranks nor the input's layout change the mask.
Tensor dropout_mask(const Tensor& input, double probability) {
  const RandomState state = next_random_state();
  Tensor mask = empty(input.shape(), input.dtype());
  if (mask.numel() == 0) return mask;
  const std::int64_t samples = input.dim() == 0 ? 1 : input.size(0);
  const std::int64_t width = input.numel() / samples;
  const std::int64_t first = batch_share().rows_before(samples);
  with_floating(input.dtype(), [&]<typename T>() {
    T* out = write_pointer<T>(mask);
    const auto scale = static_cast<T>(probability < 1 ? 1 / (1 - probability) : 0);
    parallel_for(samples, ceil_div(kElementGrain, width), [&](Range range) {
      for (std::int64_t sample = range.begin; sample < range.end; ++sample) {
        Generator generator(state.seed, state.step, first + sample);
        for (std::int64_t i = 0; i < width; ++i) {
          out[sample * width + i] = scale * static_cast<T>(generator.uniform() >= probability);
        }
      }
    });
  });
  return mask;
}

}  // namespace

Tensor dropout(const Tensor& input, double probability, bool training) {
  check_floating("dropout", "input", input);
  if (!(probability >= 0 && probability <= 1)) {
    fail("dropout: probability is {}, but must be from 0 to 1", probability);
  }
  if (!training || probability == 0) return input;
  Op op("dropout", {input}, {{"probability", probability}});
  const Tensor mask = dropout_mask(input, probability);
  return op.finish(input * mask, {mask}, [](const BackwardContext& context) {
    return std::vector{context.grad() * context.saved(0)};
  });
}

}  // namespace linnet
