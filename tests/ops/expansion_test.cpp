#include "ops/fusion/expansion.h"

#include <linnet/activation.h>
#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/conv.h>
#include <linnet/norm.h>
#include <linnet/reduction.h>

#include <array>
#include <utility>

#include "ops/internal/batch_share.h"
#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

/// Expands tensors of any size.
class Expansions : public OpTest {
 protected:
  ~Expansions() override { least_expansion = usual_; }

 private:
  std::int64_t usual_ = std::exchange(least_expansion, 1);
};

Tensor by_batch_statistics(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {}) {
  return batch_norm(x, weight, bias, {}, {}, {.training = true});
}

/// The inputs are x, the expansion's weight, batch norm's two, and the depthwise weight.
Tensor widen_and_filter(const Tensors& in) {
  const Tensor wide = relu6(by_batch_statistics(conv2d(in[0], in[1]), in[2], in[3]));
  return conv2d(wide, in[4], {}, {.padding = 1, .groups = wide.size(1)});
}

Tensors block_inputs(const Tensor& x, std::int64_t wide) {
  return {x, normal({wide, x.size(1), 1, 1}), normal({wide}) + 2, normal({wide}),
          normal({wide, 1, 3, 3})};
}

Tensors in_float32(Tensors tensors) {
  for (Tensor& tensor : tensors) tensor = tensor.to(DType::Float32);
  return tensors;
}

/// A random inverted residual in float64. Two with one seed make the same choices and weights.
class RandomBlock {
 public:
  explicit RandomBlock(std::uint64_t seed) : choices_(seed) { manual_seed(seed); }

  /// The output, the running statistics and the gradients.
  Tensors run() {
    const Tensor x = narrow_input();
    const std::int64_t wide = 3 * x.size(1) + any({0, 5, 16, 21});
    const Tensor expanded = conv2d(x, leaf({wide, x.size(1), 1, 1}));
    was_expanded = Expansion::behind(expanded) != nullptr;
    const Tensor activated = activate(normalise(expanded));
    const Tensor output = seen_.emplace_back(depthwise(activated));
    Tensor loss = sum(output * normal(output.shape()));
    const Tensor second_reader = std::array{x, x, activated, expanded}.at(any({0, 0, 0, 1, 2, 3}));
    loss = loss + sum(conv2d(second_reader, leaf({2, second_reader.size(1), 1, 1})));
    if (loss.requires_grad() && any({0, 0, 1}) == 1) loss.backward({}, {.retain_graph = true});
    if (loss.requires_grad()) loss.backward();
    stayed_pending = Expansion::behind(expanded) != nullptr;
    for (const Tensor& parameter : leaves_) seen_.push_back(parameter.grad());
    return seen_;
  }

  bool was_expanded = false;
  bool stayed_pending = false;

 private:
  std::int64_t any(const Shape& choices) { return pick(choices_, choices); }
  /// One in five is frozen.
  Tensor leaf(const Shape& shape) {
    return leaves_.emplace_back(normal(shape).set_requires_grad(choices_.below(5) > 0));
  }

  Tensor narrow_input() {
    const Shape shape = {any({1, 3}), any({1, 3, 8, 17, 24}), any({4, 9}), any({5, 7, 30})};
    const Tensor x = (leaf(shape) + 3).contiguous(Layout::ChannelsLast);
    switch (any({0, 1, 2, 3, 4})) {
      case 0:
        return leaf(shape);
      case 1:
        return normalise(x);
      case 2:
        return hardswish(normalise(x));
      case 3:
        return normalise(x) * leaf({shape[0], shape[1], 1, 1});
      default:
        return x.contiguous(Layout::ChannelsLast);
    }
  }

  Tensor normalise(const Tensor& x) {
    const Shape channels = {x.size(1)};
    const Tensor weight = leaf(channels);
    const Tensor bias = leaf(channels);
    const Tensor running_mean = seen_.emplace_back(normal(channels));
    const Tensor running_var = seen_.emplace_back(rand(channels, DType::Float64) + 0.5);
    const std::int64_t mode = any({0, 1, 2, 2, 2, 2});
    if (mode == 0) return x;
    return batch_norm(x, weight, bias, running_mean, running_var, {.training = mode == 2});
  }

  Tensor activate(const Tensor& x) {
    const std::int64_t kind = any({0, 1, 2, 3});
    return kind == 0 ? x : std::array{relu6, hardswish, silu}.at(kind - 1)(x);
  }

  Tensor depthwise(const Tensor& x) {
    const std::int64_t taps = any({3, 3, 5});
    const std::int64_t stride = any({1, 2});
    const Tensor weight = leaf({x.size(1), 1, taps, taps});
    if (any({0, 0, 0, 1}) == 1) {
      return conv_transpose2d(x, weight, {}, {.stride = stride, .groups = x.size(1)});
    }
    return conv2d(x, weight, {}, {.stride = stride, .padding = taps / 2, .groups = x.size(1)});
  }

  Generator choices_;
  Tensors leaves_;
  Tensors seen_;
};

TEST_F(Expansions, RandomBlocksMatchUnfusedOnes) {
  std::uint64_t seed = 0;
  std::uint64_t never_stored = 0;
  for_each_setting([&](Layout /*layout*/) {
    for (int i = 0; i < 24; ++i, ++seed) {
      set_fusion(false);
      RandomBlock unfused(seed);
      const Tensors expected = unfused.run();
      set_fusion(true);
      RandomBlock fused(seed);
      ASSERT_TRUE(all_match(fused.run(), expected, 1e-9)) << "seed " << seed;
      ASSERT_TRUE(fused.was_expanded && !unfused.was_expanded);
      never_stored += fused.stayed_pending ? 1 : 0;
    }
  });
  EXPECT_GT(never_stored, seed / 2);
}

TEST_F(Expansions, GradientsHold) {
  EXPECT_TRUE(gradients_hold(widen_and_filter, block_inputs(normal({2, 2, 3, 3}), 6)));
}

TEST_F(Expansions, Float32IsAsExactAsWhenItIsStored) {
  // Far from zero, with a first row that is farther still, and a gradient that is mostly its mean.
  const Tensor x = normal({4, 16, 40, 40}) + 20;
  x[0][0][0][0].fill_(300);
  Tensors inputs = block_inputs(x, 52);
  inputs[2].fill_(0.05);  // No value comes near the activation's corners.
  inputs[3].fill_(3);
  const Tensors single = in_float32(inputs);
  const Tensor grad = randn({4, 52, 40, 40}) + 5;
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = single[i].to(DType::Float64);
  const Tensors exact = output_and_gradients(widen_and_filter, inputs, grad.to(DType::Float64));
  const auto errors = [&](std::int64_t least) {
    least_expansion = least;
    const Tensors results =
        output_and_gradients(widen_and_filter, single, grad, Layout::ChannelsLast);
    Values found;
    for (std::size_t i = 0; i < exact.size(); ++i) {
      found.push_back(
          sqrt(mean(pow(results[i] - exact[i], 2)) / mean(pow(exact[i], 2))).item<double>());
    }
    return found;
  };
  for_each_setting([&](Layout /*layout*/) {
    const Values stored = errors(INT64_MAX);
    const Values expanded = errors(1);
    for (std::size_t i = 0; i < exact.size(); ++i) {
      EXPECT_LT(expanded[i], 2 * stored[i] + 1e-6) << "tensor " << i;
    }
  });
}

TEST_F(Expansions, AVarianceThatCancelsIsMeasuredDirectly) {
  const Tensor common = randn({2, 1, 20, 20}) * 1000;
  const Tensor x = common + randn({2, 2, 20, 20});
  const Tensor differences = ones({8, 1, 1, 1}) * floats({1, -1}, {1, 2, 1, 1});
  const Tensor actual = by_batch_statistics(conv2d(x, differences));
  set_fusion(false);
  EXPECT_TRUE(matches(actual, by_batch_statistics(conv2d(x, differences)), 1e-6));
}

TEST_F(Expansions, ClampsKeepNan) {
  const Tensors in = in_float32(block_inputs(normal({1, 3, 6, 6}), 19));
  in[0][0][1][2][2].fill_(kNan);
  const auto run = [&] {
    const Tensor wide = batch_norm(conv2d(in[0], in[1]), in[2], in[3], in[3], in[2] * in[2], {});
    return conv2d(relu6(wide), in[4], {}, {.padding = 1, .groups = 19});
  };
  const Tensor actual = run();
  set_fusion(false);
  EXPECT_TRUE(matches(actual, run(), 1e-4));
}

TEST_F(Expansions, LaterWritesChangeNothing) {
  for (const int written : {0, 1, 2}) {
    const Tensor x = small_integers({2, 3, 5, 5}).contiguous(Layout::ChannelsLast);
    const Tensor weight = small_integers({9, 3, 1, 1});
    const Tensor expected = relu(conv2d(x, weight, zeros({9}))).clone();
    const Tensor wide = conv2d(x, weight);
    const Tensor activated = relu(wide);
    ASSERT_NE(Expansion::behind(wide), nullptr);
    std::array{x, weight, wide}.at(written).fill_(7);
    EXPECT_TRUE(matches(conv2d(activated, ones({9, 1, 1, 1}), {}, {.groups = 9}), expected));
  }
}

TEST_F(Expansions, MemoryThatCanChangeUnseenIsReadAtOnce) {
  const Tensor x = ones({1, 2, 4, 4}).contiguous(Layout::ChannelsLast);
  auto* const values = x.mutable_data<float>();
  const Tensor wide = conv2d(x, ones({8, 2, 1, 1}));
  values[0] = 5;
  EXPECT_TRUE(matches(wide, full({1, 8, 4, 4}, 2)));
}

// With other ranks, the gradient of this one's rows does not sum to zero.
TEST_F(Expansions, BatchNormMayBeSynchronised) {
  const ScopedBatchShare share({.gather_ranks = [](const kernels::ChannelSums& own) {
    const Values threes(own.first.size(), 3);
    return std::vector{own, kernels::ChannelSums{40, threes, threes}};
  }});
  const Tensors inputs = block_inputs(normal({2, 4, 5, 5}) + 1, 12);
  const Tensor grad = normal({2, 12, 5, 5});
  const Tensors actual = output_and_gradients(widen_and_filter, inputs, grad);
  set_fusion(false);
  EXPECT_TRUE(all_match(actual, output_and_gradients(widen_and_filter, inputs, grad), 1e-10));
}

}  // namespace
}  // namespace linnet::test
