#include <gmock/gmock.h>
#include <linnet/custom_op.h>
#include <linnet/profiler.h>

namespace linnet {
namespace {

/// Triples its input through a raw pointer, but reports the gradient `saved(0) + grad`.
Tensor tripled(const Tensor& x) {
  const auto forward = [&](std::vector<Tensor>& saved) {
    EXPECT_FALSE(grad_enabled());
    saved = {x};
    Tensor output = x.clone();
    *output.mutable_data<float>() *= 3;
    return output;
  };
  return custom_op("tripled", {x}, forward, [](const BackwardContext& context) {
    return std::vector{context.saved(0).clone().add_(context.grad())};
  });
}

TEST(CustomOp, IsOneEntryOfTheTapeAndTheProfile) {
  const Tensor x = full({}, 5).set_requires_grad();
  const Profiler profiler;
  const Tensor y = tripled(x);
  y.backward();
  const auto named = ::testing::Field(&ProfileRow::op, "tripled");
  EXPECT_THAT(profiler.rows(), ::testing::ElementsAre(named, named));
  EXPECT_EQ(y.item<float>(), 15);
  EXPECT_EQ(x.grad().item<float>(), 6);
}

TEST(CustomOp, NoticesAWriteToWhatItSaved) {
  const Tensor x = full({}, 5).set_requires_grad();
  const Tensor y = tripled(x);
  x.detach().zero_();
  EXPECT_THROW(y.backward(), Error);
}

TEST(CustomOp, RefusesAMissingFunctionAndLeavesTheTapeOn) {
  const Tensor x = ones({}).set_requires_grad();
  EXPECT_THROW(custom_op("op", {x}, {}, {}), Error);
  EXPECT_THROW(custom_op("op", {x}, [&](std::vector<Tensor>&) { return x.clone(); }, {}), Error);
  EXPECT_TRUE(grad_enabled());
}

}  // namespace
}  // namespace linnet
