// What fusion saves in the standard blocks, counted in passes over their activations. A change that
// saves more lowers these figures; none may raise them.
#include <linnet/layers.h>
#include <linnet/models.h>
#include <linnet/pooling.h>

#include "core/src/pass_counter.h"
#include "tests/support/tensors.h"

namespace linnet {

static std::ostream& operator<<(std::ostream& stream, const Passes& passes) {
  return stream << fmt::format("{} reads, {} writes, {} materialised", passes.reads, passes.writes,
                               passes.materialised);
}

namespace test {
namespace {

class BlockPasses : public OpTest {
 protected:
  /// The figures include a pool after the block, which stands for the next layer: it reads the
  /// output, and its gradient is written out.
  static void expect_passes(nn::Module& block, std::int64_t channels, Passes forward,
                            Passes backward) {
    // Every activation is at least this large, and no weight is.
    constexpr std::size_t kLeastBytes = 700'000;
    for (const int threads : {1, 3}) {
      set_num_threads(threads);
      const Tensor x =
          randn({4, channels, 56, 56}).contiguous(Layout::ChannelsLast).set_requires_grad();
      const PassCounter forward_counter(kLeastBytes);
      const Tensor output = global_avg_pool(block(x));
      EXPECT_EQ(forward_counter.passes(), forward);
      const PassCounter backward_counter(kLeastBytes);
      output.backward(ones_like(output));
      EXPECT_EQ(backward_counter.passes(), backward);
    }
  }

  nn::Module& block_of(std::string_view model, const std::string& name) {
    model_ = nn::create_model(model, {.classes = 2});
    const auto modules = model_->named_modules();
    return *std::map(modules.begin(), modules.end()).at(name);
  }

 private:
  std::unique_ptr<nn::Module> model_;
};

// Forward, a convolution reads once and writes once. Backward, it reads its input, its output and
// that output's gradient, and writes once. Masking what it writes takes one more read, where an
// activation on its own takes two reads and a write.

TEST_F(BlockPasses, ConvNormActivation) {
  nn::Sequential block(nn::Conv2d(16, 24, 3, {.padding = 1, .bias = false}), nn::BatchNorm(24),
                       nn::ReLU6());
  expect_passes(block, 16, {2, 1, 0}, {4, 2, 0});
}

TEST_F(BlockPasses, CurvesFuseAsAClampDoes) {
  const auto expect_fused = [](auto activation) {
    nn::Sequential block(nn::Conv2d(16, 24, 3, {.padding = 1, .bias = false}), nn::BatchNorm(24),
                         std::move(activation));
    expect_passes(block, 16, {2, 1, 0}, {4, 2, 0});
  };
  expect_fused(nn::SiLU());
  expect_fused(nn::GELU());
  expect_fused(nn::LeakyReLU());
  expect_fused(nn::Sigmoid());
}

TEST_F(BlockPasses, ABiasBeforeAnActivationTakesNoPassOfItsOwn) {
  nn::Sequential block(nn::Conv2d(16, 24, 3, {.padding = 1}), nn::GELU());
  expect_passes(block, 16, {2, 1, 0}, {3, 2, 0});
}

TEST_F(BlockPasses, DepthwiseSeparable) {
  expect_passes(block_of("mobilenetv1_100", "blocks.0.0"), 32, {3, 2, 0}, {8, 3, 0});
}

TEST_F(BlockPasses, InvertedResidual) {
  expect_passes(block_of("mobilenetv2_100", "blocks.1.1"), 24, {6, 4, 0}, {13, 5, 0});
}

TEST_F(BlockPasses, ALargeExpansionIsNeverStored) {
  nn::Module& block = block_of("mobilenetv2_100", "blocks.1.0");
  const Tensor x = randn({4, 16, 112, 112}).set_requires_grad();
  const PassCounter wide(sizeof(float) * 6 * x.numel());
  const Tensor output = global_avg_pool(block(x));
  EXPECT_EQ(wide.passes(), Passes());
  output.backward(ones_like(output));
  EXPECT_EQ(wide.passes(), Passes({1, 1, 0}));  // Its gradient.
}

TEST_F(BlockPasses, SqueezeExcite) {
  expect_passes(block_of("mobilenetv3_large_100", "blocks.2.1"), 40, {7, 4, 0}, {16, 6, 0});
}

TEST_F(BlockPasses, ResNetBlock) {
  expect_passes(block_of("resnet18", "layer1.0"), 64, {5, 3, 0}, {11, 3, 0});
}

TEST_F(BlockPasses, ResNetBlockThatDownsamples) {
  expect_passes(block_of("resnet18", "layer2.0"), 64, {6, 4, 0}, {16, 4, 0});
}

}  // namespace
}  // namespace test
}  // namespace linnet
