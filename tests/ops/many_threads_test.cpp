// The other tests' tensors are too small to give 64 threads a share each. These are large enough.
#include <linnet/activation.h>
#include <linnet/arithmetic.h>
#include <linnet/conv.h>
#include <linnet/indexing.h>
#include <linnet/matmul.h>
#include <linnet/mixed_precision.h>
#include <linnet/norm.h>
#include <linnet/pooling.h>
#include <linnet/reduction.h>
#include <linnet/upsample.h>

#include "core/internal/parallel.h"
#include "ops/kernels/conv/conv.h"
#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

class ManyThreads : public OpTest {
 protected:
  /// Fewer images and fewer lines than threads, and no size that they divide.
  static Shape images() { return {5, 43, 61, 83}; }

  /// The output and gradients are those of one thread, but for the order of sums.
  static void expect_as_on_one(const Function& function, const Tensors& inputs, double tolerance,
                               Layout layout = Layout::ChannelsLast) {
    ASSERT_GE(inputs[0].numel(), 64 * kElementGrain);
    set_num_threads(1);
    const Tensor grad = small_integers(function(inputs).shape()).to(inputs[0].dtype());
    const Tensors expected = output_and_gradients(function, inputs, grad, layout);
    for (const int threads : {2, 23, 64}) {
      set_num_threads(threads);
      EXPECT_TRUE(
          all_match(output_and_gradients(function, inputs, grad, layout), expected, tolerance))
          << threads << " threads";
    }
  }

  static Tensor batch_normalised(const Tensor& x) {
    return batch_norm(x, {}, {}, {}, {}, {.training = true});
  }
};

TEST_F(ManyThreads, ConvolutionsAreExact) {
  const std::vector<std::pair<Shape, Conv2dFuncOptions>> layers = {
      {{70, 43, 1, 1}, {.algorithm = ConvAlgorithm::Pointwise}},
      {{24, 43, 3, 83}, {.algorithm = ConvAlgorithm::Flattened}},
      {{43, 1, 5, 5}, {.padding = 2, .groups = 43}},
      {{43, 1, 3, 3}, {.stride = 2, .padding = 1, .groups = 43}},
      {{20, 43, 3, 3}, {.padding = 1, .algorithm = ConvAlgorithm::Winograd}},
      {{40, 43, 3, 3}, {.stride = 2, .padding = 1}}};
  for (const auto& layer : layers) {
    SCOPED_TRACE(fmt::format("{}", layer.first));
    expect_as_on_one([&](auto& in) { return conv2d(in[0], in[1], {}, layer.second); },
                     {small_integers(images()), small_integers(layer.first)}, 0);
  }
}

TEST_F(ManyThreads, AStemAndMixedPrecisionAreExact) {
  const Function stem = [](auto& in) { return conv2d(in[0], in[1], {}, {2, 1}); };
  expect_as_on_one(stem, {small_integers({5, 3, 261, 283}), small_integers({24, 3, 3, 3})}, 0);
  const MixedPrecision scope(Precision::BFloat16);
  expect_as_on_one(stem, {small_integers(images()), small_integers({40, 43, 3, 3})}, 0);
}

// With few rows, workers share out the channels too, and the statistics with them.
TEST_F(ManyThreads, WideLayersOnSmallImages) {
  const Function block = [](auto& in) {
    Tensor y = relu(batch_normalised(conv2d(in[0], in[1])));
    y = relu(batch_normalised(
        conv2d(y, in[2], {}, {.padding = 1, .algorithm = ConvAlgorithm::Winograd})));
    return batch_normalised(conv2d(y, in[3], {}, {.stride = 2, .padding = 1}));
  };
  const Tensors inputs = {normal({3, 70, 5, 6}), normal({203, 70, 1, 1}), normal({150, 203, 3, 3}),
                          normal({190, 150, 3, 3})};
  const Tensor grad = normal({3, 190, 3, 3});
  set_num_threads(1);
  const Tensors expected = output_and_gradients(block, inputs, grad, Layout::ChannelsLast);
  for (const int threads : {6, 23, 64}) {
    set_num_threads(threads);
    EXPECT_TRUE(
        all_match(output_and_gradients(block, inputs, grad, Layout::ChannelsLast), expected, 1e-9))
        << threads;
  }
}

TEST_F(ManyThreads, ALateLayerKeepsFewCopiesOfItsWeightGradient) {
  const kernels::WorkSplit late = kernels::split_work({64, 5}, 32 * 7 * 7, 1024 / 24, 24, true);
  EXPECT_EQ(late.rows.workers(), 9);
  EXPECT_GE(late.workers(), 60);
  EXPECT_EQ(kernels::split_work({64}, 32 * 112 * 112, 4, 24, true).rows.workers(), 64);
}

// Enough rows for several rounds of each algorithm, whose shares any thread may take.
TEST_F(ManyThreads, WhoTakesAShareChangesNoBit) {
  const Function block = [](auto& in) {
    Tensor y = relu6(batch_normalised(conv2d(in[0], in[1])));
    y = relu6(batch_normalised(conv2d(y, in[2], {}, {.padding = 1, .groups = 72})));
    y = batch_normalised(conv2d(y, in[3]));
    return batch_normalised(conv2d(y, in[4], {}, {.padding = 1}));
  };
  const Tensors inputs = {randn({5, 16, 110, 111}), randn({72, 16, 1, 1}), randn({72, 1, 3, 3}),
                          randn({32, 72, 1, 1}), randn({32, 32, 3, 3})};
  const Tensor grad = randn({5, 32, 110, 111});
  set_num_threads(2);
  const Tensors shared = output_and_gradients(block, inputs, grad, Layout::ChannelsLast);
  const CriticalPath in_turn;
  EXPECT_TRUE(
      all_match(output_and_gradients(block, inputs, grad, Layout::ChannelsLast), shared, 0));
  EXPECT_GE(std::ranges::count_if(in_turn.regions, [](auto& each) { return each.workers > 2; }), 8);
}

TEST_F(ManyThreads, AFusedBlock) {
  const Function block = [](auto& in) {
    Tensor y = relu6(batch_normalised(conv2d(in[0], in[1])));
    y = hardswish(batch_normalised(conv2d(y, in[2], {}, {.padding = 1, .groups = 43})));
    y = y * reshape(global_avg_pool(y), {-1, 43, 1, 1});
    return max_pool2d(relu(batch_normalised(y) + in[0]), 3, {.stride = 2, .padding = 1});
  };
  expect_as_on_one(block, {normal(images()), normal({43, 43, 1, 1}), normal({43, 1, 3, 3})}, 1e-9);
}

TEST_F(ManyThreads, OtherOps) {
  const std::map<std::string, Function> ops = {
      {"planes", [](auto& in) { return hardswish(batch_normalised(in[0])); }},
      {"norms", [](auto& in) { return layer_norm(group_norm(in[0], 43), {83}); }},
      {"pools", [](auto& in) { return adaptive_avg_pool2d(avg_pool2d(in[0], 2, {1}), 7); }},
      {"upsample",
       [](auto& in) { return upsample(in[0], {.scale = 1.1, .mode = UpsampleMode::Bilinear}); }},
      {"reductions",
       [](auto& in) {
         return var(in[0], {0, 2}) + max(in[0], {0, 2}) + mean(in[0] * in[0]);
       }},
      {"attention", [](auto& in) { return softmax(matmul(in[0], transpose(in[0], 2, 3)), -1); }}};
  const Tensor x = normal(images());
  for (const auto& [name, op] : ops) {
    SCOPED_TRACE(name);
    expect_as_on_one(op, {x}, 1e-9, Layout::RowMajor);
  }
}

}  // namespace
}  // namespace linnet::test
