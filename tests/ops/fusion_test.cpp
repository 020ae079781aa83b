#include <linnet/activation.h>
#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/conv.h>
#include <linnet/indexing.h>
#include <linnet/matmul.h>
#include <linnet/norm.h>
#include <linnet/pooling.h>
#include <linnet/reduction.h>

#include <array>
#include <sstream>

#include "core/src/pass_counter.h"
#include "ops/fusion/fusion.h"
#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using Fusion = OpTest;

Tensor custom_square(const Tensor& x) {
  Op op("custom_square", {x});
  return op.finish(x * x, {x}, [](const BackwardContext& context) {
    return std::vector{2 * context.saved(0) * context.grad()};
  });
}

/// Builds and runs a random float64 network. Two with one seed make the same choices and weights.
/// Only a disturbed one has branches, other readers, and what materialises by design: the
/// flattened algorithm and hardsigmoid.
class RandomChain {
 public:
  RandomChain(std::uint64_t seed, bool disturbed) : choices_(seed), disturbed_(disturbed) {
    manual_seed(seed);
  }

  /// Everything that a user could see: outputs, values read on the way, statistics and gradients.
  Tensors run(std::int64_t side) {
    Tensor x = leaf({any({2, 3}), any({3, 8}), side + any({0, 1}), side + any({0, 3})}, 1);
    for (std::int64_t blocks = any({2, 3, 4}); blocks > 0; --blocks) {
      x = unit(x, any({5, 8, 16, 19}), any({1, 1, 2}));
      if (disturbed_) x = branch(x);
    }
    const std::int64_t pool = any({0, 1, 2});
    const Tensor output = pool == 0   ? global_avg_pool(x)
                          : pool == 1 ? max_pool2d(x, 3, {.stride = 2, .padding = 1})
                                      : avg_pool2d(x, 3, {.stride = 2, .padding = 1});
    seen_.push_back(output);
    Tensor loss = sum(output * normal(output.shape()));
    for (const Tensor& term : side_losses_) loss = loss + term;
    if (!loss.requires_grad()) return seen_;
    try {
      if (disturbed_ && any({0, 0, 1}) == 1) loss.backward({}, {.retain_graph = true});
      loss.backward();
    } catch (const Error& error) {
      // A rare chain writes to a tensor that an op has saved. Both runs must then say so alike.
      EXPECT_THAT(error.what(), testing::HasSubstr("written in place"));
      EXPECT_TRUE(disturbed_);
      printed_ << error.what();
      return seen_;
    }
    for (const Tensor& parameter : leaves_) seen_.push_back(parameter.grad());
    return seen_;
  }

  const std::string& story() const { return story_; }
  /// With 0 for -0: the two are equal, and a kernel that adds a shift of 0 drops the sign.
  std::string printed() const {
    std::string text = printed_.str();
    for (auto at = text.find("-0"); at != std::string::npos; at = text.find("-0", at + 1)) {
      if (text[at + 2] == ',' || text[at + 2] == ']') text.erase(at, 1);
    }
    return text;
  }

 private:
  std::int64_t any(const Shape& choices) { return pick(choices_, choices); }
  std::int64_t choose(std::string_view what, std::int64_t count) {
    const std::int64_t choice = choices_.below(count);
    story_ += fmt::format("{} {}, ", what, choice);
    return choice;
  }

  /// One in five is frozen.
  Tensor leaf(const Shape& shape, double scale) {
    return leaves_.emplace_back((normal(shape) * scale).set_requires_grad(choices_.below(5) > 0));
  }

  Tensor convolve(const Tensor& x, std::int64_t out, std::int64_t stride) {
    const std::int64_t in = x.size(1);
    const Tensor bias = any({0, 0, 1}) == 1 ? leaf({out}, 1) : Tensor();
    const std::int64_t taps = any({3, 3, 5});
    switch (choose("conv", 6)) {
      case 0:
        return conv2d(x, leaf({out, in, 3, 3}, 0.1), bias,
                      {.stride = stride, .padding = Padding::same()});
      case 1:
        return conv2d(x, leaf({out, in, 3, 3}, 0.1), bias,
                      {.padding = 1, .algorithm = ConvAlgorithm::Winograd});
      case 2:
        if (disturbed_ && stride == 2 && x.size(2) > 2) {
          return conv2d(x, leaf({out, in, 3, x.size(3)}, 0.1), bias, {.padding = {2, 0, 0, 0}});
        }
        [[fallthrough]];
      case 3:
        return conv2d(x, leaf({out, in, 1, 1}, 0.3), bias, {.stride = stride});
      default:
        return conv2d(x, leaf({in, 1, taps, taps}, 0.3), {},
                      {.stride = stride, .padding = taps / 2, .groups = in});
    }
  }

  Tensor normalise(const Tensor& x) {
    const Shape channels = {x.size(1)};
    const Tensor weight = leaf(channels, 2);
    const Tensor bias = leaf(channels, 1);
    const Tensor running_mean = seen_.emplace_back(normal(channels));
    const Tensor running_var = seen_.emplace_back(rand(channels, DType::Float64) + 0.5);
    // The statistics of a handful of values would magnify rounding.
    const bool training = choose("training", 3) > 0 && x.numel() >= 8 * x.size(1);
    return batch_norm(x, weight, bias, running_mean, running_var, {.training = training});
  }

  Tensor activate(const Tensor& x) {
    const std::int64_t kind = choose("activation", 5);
    if (kind < 4) return kind == 0 ? x : std::array{relu, relu6, hardswish}[kind - 1](x);
    constexpr std::array kOthers = {"hardsigmoid", "leaky_relu", "sigmoid", "silu",
                                    "gelu",        "gelu_tanh",  "softplus"};
    return detail::activate(kOthers.at(choose("curve", kOthers.size())), x, 0.5);
  }

  Tensor unit(const Tensor& x, std::int64_t channels, std::int64_t stride) {
    return disturb(activate(disturb(normalise(disturb(convolve(x, channels, stride))))));
  }

  Tensor branch(const Tensor& x) {
    const std::int64_t channels = x.size(1);
    switch (choose("branch", 10)) {
      case 0: {
        const Tensor residual = unit(x, channels, 1);
        return residual.shape() == x.shape() ? x + residual : residual;
      }
      case 1: {
        const Tensor shortcut = normalise(convolve(x, channels, 1));
        return relu(normalise(convolve(x, channels, 1)) + shortcut);
      }
      case 2: {
        const Tensor gate =
            hardsigmoid(linear(global_avg_pool(x), leaf({channels, channels}, 0.3)));
        return x * reshape(gate, {-1, channels, 1, 1});
      }
      case 3:
        return x * sigmoid(convolve(mean(x, {2, 3}, true), channels, 1));
      case 4:
        return x + x;
      case 5: {  // A ghost module.
        const Tensor cheap = activate(normalise(
            conv2d(x, leaf({channels, 1, 3, 3}, 0.3), {}, {.padding = 1, .groups = channels})));
        return cat({x, cheap}, 1);
      }
      case 6: {  // Res2Net's split.
        if (channels < 3) return x;
        const Tensors parts = split(x, {1, channels / 2, channels - 1 - channels / 2}, 1);
        return cat({parts[2], activate(normalise(parts[1])) + parts[1], normalise(parts[0])}, 1);
      }
      case 7:  // RepViT's branches.
        return normalise(x) + x +
               conv2d(x, leaf({channels, 1, 1, 1}, 1), leaf({channels}, 1), {.groups = channels});
      default:
        return x;
    }
  }

  /// Does to an intermediate something that fusion has to survive.
  Tensor disturb(const Tensor& x) {
    if (!disturbed_) return x;
    switch (choose("disturb", 24)) {
      case 0:
        printed_ << x;
        return x;
      case 1:
        seen_.push_back(x);  // Read only after backward.
        return x;
      case 2:
        side_losses_.push_back(mean(x * normal(x.shape())));
        return x;
      case 3:
        side_losses_.push_back(mean(convolve(x, 4, 1)));
        return x;
      case 4:
        return leaves_.emplace_back(x.detach().set_requires_grad());
      case 5:
        return leaves_.emplace_back(x.detach().mul_(0.5).set_requires_grad());
      case 6:
        x.detach().mutable_data<double>()[0] = 1;
        return x.detach();
      case 7:
        return custom_square(sigmoid(x));
      case 8:
        return transpose(x, 2, 3);
      case 9:
        return slice(x, 1, x.size(1) > 2 ? 1 : 0, x.size(1));
      case 10:
        return x.contiguous();
      case 11:
        return activate(x);
      case 12:
        return normalise(x);
      default:
        return x;
    }
  }

  Generator choices_;
  bool disturbed_;
  Tensors leaves_;
  Tensors seen_;
  Tensors side_losses_;
  std::ostringstream printed_;
  std::string story_;
};

/// Returns how many tensors the fused run materialised.
std::int64_t expect_fusion_hidden(std::uint64_t seed, bool disturbed) {
  const std::int64_t side = seed % 10 == 0 ? 29 : 6;
  set_isa(supported_isas()[seed / 3 % supported_isas().size()]);
  set_num_threads(std::array{1, 2, 7}[seed % 3]);
  set_fusion(false);
  RandomChain plain(seed, disturbed);
  const Tensors expected = plain.run(side);
  set_fusion(true);
  const PassCounter counter;
  RandomChain fused(seed, disturbed);
  const Tensors actual = fused.run(side);
  const std::int64_t materialised = counter.passes().materialised;
  EXPECT_TRUE(all_match(actual, expected, 1e-8)) << "seed " << seed << ": " << fused.story();
  EXPECT_EQ(fused.printed(), plain.printed()) << "seed " << seed;
  return materialised;
}

TEST_F(Fusion, ChainsEndingInAPoolMaterialiseNothing) {
  for (std::uint64_t seed = 0; seed < 60; ++seed)
    EXPECT_EQ(expect_fusion_hidden(seed, false), 0) << "seed " << seed;
}

TEST_F(Fusion, NeverShowsInDisturbedChains) {
  std::int64_t materialised = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) materialised += expect_fusion_hidden(seed, true);
  EXPECT_GT(materialised, 200);
}

// Only float32 has vector curves, and with them the gradients that start from the value.
TEST_F(Fusion, CurvesInFloat32HaveTheGradientsOfFloat64) {
  Tensors inputs = {randn({2, 11, 9, 7}) * 4, randn({11, 1, 3, 3}), randn({30, 11, 3, 3}) / 9,
                    randn({5, 30, 1, 1})};
  inputs[0][0][0].zero_();
  for (const char* name : {"sigmoid", "silu", "gelu", "gelu_tanh", "softplus", "leaky_relu"}) {
    const Function block = [=](const Tensors& in) {
      const auto curve = [&](const Tensor& x) { return detail::activate(name, x, 0.5); };
      const Tensor filtered = conv2d(curve(in[0]), in[1], {}, {.padding = 1, .groups = 11});
      return conv2d(curve(conv2d(curve(filtered), in[2], {}, {.stride = 2})), in[3]);
    };
    Tensors wide;
    for (const Tensor& input : inputs) wide.push_back(input.to(DType::Float64));
    const Tensor grad = randn({2, 5, 4, 3});
    set_fusion(false);
    const Tensors expected = output_and_gradients(block, wide, grad.to(DType::Float64));
    set_fusion(true);
    for_each_setting([&](Layout layout) {
      EXPECT_TRUE(all_match(output_and_gradients(block, inputs, grad, layout), expected, 2e-4))
          << name;
    });
  }
}

// From 16 MiB, rows are stored past the caches. Fewer images are not, and each is on its own here.
TEST_F(Fusion, LargeTensorsGiveWhatTheirPartsGive) {
  const Function block = [](const Tensors& in) {
    const Tensor wide = relu(conv2d(in[0], in[1]));
    return conv2d(relu(conv2d(wide, in[2], {}, {.padding = 1, .groups = 48})) + wide, in[3]);
  };
  const Tensors inputs = {small_integers({2, 2, 209, 211}), small_integers({48, 2, 1, 1}),
                          small_integers({48, 1, 3, 3}), small_integers({1, 48, 1, 1})};
  const Tensor grad = small_integers({2, 1, 209, 211});
  const Tensors whole = output_and_gradients(block, inputs, grad);
  for (const std::int64_t image : {0, 1}) {
    const auto part = [&](const Tensor& tensor) { return slice(tensor, 0, image, image + 1); };
    const Tensors alone =
        output_and_gradients(block, {part(inputs[0]), inputs[1], inputs[2], inputs[3]}, part(grad));
    EXPECT_TRUE(all_match({part(whole[0]), part(whole[1])}, {alone[0], alone[1]}));
  }
}

Tensor pending_activation(const Tensor& raw) {
  return relu6(batch_norm(raw, {}, {}, {}, {}, {.training = true}));
}

Tensor raw_convolution() { return conv2d(randn({2, 3, 5, 5}), randn({8, 3, 1, 1})); }

TEST_F(Fusion, AReaderThatCannotFuseMaterialisesOnce) {
  const PassCounter counter;
  const Tensor y = pending_activation(raw_convolution());
  EXPECT_EQ(counter.passes().materialised, 0);
  exp(y);
  sum(y);
  EXPECT_EQ(counter.passes().materialised, 1);
}

TEST_F(Fusion, NothingIsPendingWhenItIsOff) {
  EXPECT_NE(pending_affine(pending_activation(raw_convolution())), nullptr);
  set_fusion(false);
  EXPECT_EQ(pending_affine(pending_activation(raw_convolution())), nullptr);
}

TEST_F(Fusion, AGatedTensorKeepsTheGatesThatItWasGiven) {
  const Tensor x = pending_activation(raw_convolution());
  const Tensor gates = randn({2, 8, 1, 1});
  const Tensor twice = relu(x * gates * gates);
  const Tensor once = x * gates;
  const Tensor kept = gates.clone();
  gates.fill_(0);
  EXPECT_TRUE(all_match({once, twice}, {x.clone() * kept, relu(x.clone() * kept * kept)}));
}

TEST_F(Fusion, APoolMasksByTheValuesThatItRead) {
  const Tensor raw = raw_convolution();
  const Tensor h = batch_norm(raw, {}, {}, {}, {}, {.training = true}).set_requires_grad();
  const Tensor loss = sum(global_avg_pool(relu(h)));
  raw.mul_(-1);
  loss.backward();
  EXPECT_TRUE(matches(h.grad(), (h > 0).to(DType::Float32) / 25, 1e-7));
}

TEST_F(Fusion, ResidualAndSqueezeExciteReadPendingTensors) {
  const Tensor x = pending_activation(raw_convolution());
  const Tensor y = pending_activation(raw_convolution());
  const PassCounter counter;
  global_avg_pool(x + y);
  global_avg_pool(x * reshape(global_avg_pool(x), {2, 8, 1, 1}));
  EXPECT_EQ(counter.passes().materialised, 0);
}

TEST_F(Fusion, CatReadsPendingTensorsAndItsGradientIsReadInPlace) {
  const Tensor x = randn({2, 8, 16, 16}).contiguous(Layout::ChannelsLast).set_requires_grad();
  const Tensor seed = randn({2, 16, 16, 16}).contiguous(Layout::ChannelsLast);
  const Tensor weight = randn({8, 1, 3, 3});
  const PassCounter forward(sizeof(float) * x.numel());
  const Tensor first = pending_activation(x);
  const Tensor second = pending_activation(conv2d(first, weight, {}, {.padding = 1, .groups = 8}));
  const Tensor joined = cat({first, second}, 1);
  EXPECT_EQ(forward.passes().materialised, 0);
  const PassCounter backward(sizeof(float) * x.numel());
  joined.backward(seed);
  // The second activation's gradient, the convolution's, and the leaf's, which is formed and
  // copied.
  EXPECT_EQ(backward.passes().writes, 4);
}

TEST_F(Fusion, ThePartsOfASplitShareOneGradient) {
  const Tensor x = randn({2, 16, 8, 8}).set_requires_grad();
  const Tensor seed = randn({2, 4, 8, 8});
  const Tensor whole = slice(x, 0, 0, 2);
  const Tensors parts = split(whole, 4, 1);
  const Tensor total = parts[0] + parts[1] + parts[2] + parts[3] + slice(whole, 1, 2, 6);
  const PassCounter counter(sizeof(float) * x.numel());
  total.backward(seed);
  EXPECT_EQ(counter.passes().writes, 6);  // The zeros, and then each of the five parts.
  const Tensor expected = cat({seed, seed, seed, seed}, 1);
  slice(expected, 1, 2, 6).add_(seed);
  EXPECT_TRUE(matches(x.grad(), expected));
}

TEST_F(Fusion, LaterWritesDoNotReachAPendingTensor) {
  const Tensor raw = raw_convolution();
  const Tensors norm = {randn({8}), randn({8}), randn({8}), rand({8})};
  const auto apply = [&] { return hardswish(batch_norm(raw, norm[0], norm[1], norm[2], norm[3])); };
  const Tensor expected = apply().clone();
  const Tensor pending = apply();
  for (const Tensor& constant : norm) constant.fill_(1);
  slice(raw, 1, 2, 5).zero_();
  EXPECT_TRUE(matches(pending, expected));
}

TEST_F(Fusion, AWriteDropsGatheredStatistics) {
  const Tensor raw = raw_convolution();
  slice(raw, 0, 0, 1).mul_(3);
  EXPECT_TRUE(matches(pending_activation(raw), pending_activation(raw.contiguous()), 1e-5));
}

TEST_F(Fusion, ABiasTakesItsGradientFromGatheredSumsButNotFromMoments) {
  const Tensor x = small_integers({2, 8, 5, 5});
  const Tensor weight = small_integers({8, 8, 1, 1});
  const Tensor bias = small_integers({8}).set_requires_grad();
  const Tensor has_moments = conv2d(x, weight);
  const Tensor output = conv2d(x, weight, bias);
  output.backward(has_moments, {.retain_graph = true});
  EXPECT_TRUE(matches(bias.grad(), sum(has_moments, {0, 2, 3})));

  bias.set_grad({});
  relu(output).backward(has_moments);
  EXPECT_TRUE(matches(bias.grad(), sum(where(output > 0, has_moments, 0), {0, 2, 3})));
}

TEST_F(Fusion, AKeptPointerBacksNoPendingTensor) {
  const Tensor raw = raw_convolution();
  const Tensor expected = pending_activation(raw).clone();
  auto* kept = raw.mutable_data<float>();
  const Tensor own = pending_activation(raw);
  const Tensor external =
      pending_activation(from_memory(kept, raw.shape(), raw.dtype(), raw.strides()));
  std::fill_n(kept, raw.numel(), 0.0F);
  EXPECT_TRUE(all_match({own, external}, {expected, expected}, 1e-5));
}

TEST_F(Fusion, Float32BlockAgreesOverManyTiles) {
  const Function block = [](auto& in) {
    const Tensor x = pending_activation(conv2d(in[0], in[1]));
    const Tensor y = conv2d(x, in[2], {}, {.stride = 2, .padding = 1, .groups = 40});
    return conv2d(hardswish(batch_norm(y, {}, {}, {}, {}, {.training = true})), in[3]);
  };
  const Tensors inputs = {randn({2, 8, 37, 33}), randn({40, 8, 1, 1}), randn({40, 1, 3, 3}),
                          randn({8, 40, 1, 1}) / 8};
  const Tensor grad = randn({2, 8, 19, 17}) / 8;
  for_each_setting([&](Layout layout) {
    set_fusion(false);
    const Tensors expected = output_and_gradients(block, inputs, grad, layout);
    set_fusion(true);
    const Tensors fused = output_and_gradients(block, inputs, grad, layout);
    EXPECT_TRUE(all_match(fused, expected, 1e-4));
    EXPECT_TRUE(all_match(output_and_gradients(block, inputs, grad, layout), fused));
  });
}

TEST_F(Fusion, GradientsHoldThroughAFusedBlock) {
  const Function block = [](auto& in) {
    const Tensor x =
        hardswish(batch_norm(conv2d(in[0], in[1]), in[2], {}, {}, {}, {.training = true}));
    return global_avg_pool(
        pending_activation(conv2d(x, in[3], {}, {.stride = 2, .padding = 1, .groups = 3})));
  };
  EXPECT_TRUE(gradients_hold(
      block, {normal({2, 2, 4, 3}), normal({3, 2, 1, 1}), normal({3}), normal({3, 1, 3, 3})}));
}

}  // namespace
}  // namespace linnet::test
