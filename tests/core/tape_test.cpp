#include <gmock/gmock.h>
#include <linnet/autograd.h>
#include <linnet/profiler.h>

#include <sstream>

#include "core/internal/tensor_impl.h"

namespace linnet {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Tensor leaf(const std::vector<float>& values) { return from_vector(values).set_requires_grad(); }

// Hands both inputs the very same gradient buffer.
Tensor plus(const Tensor& a, const Tensor& b) {
  Op op("plus", {a, b});
  return op.finish(a.clone().add_(b), {}, [](const BackwardContext& context) {
    return std::vector{context.grad(), context.grad()};
  });
}

// For one element; saves its own output.
Tensor square(const Tensor& x) {
  Op op("square", {x});
  const Tensor output = x.clone().mul_(x.item<double>());
  return op.finish(output, {x, output}, [](const BackwardContext& context) {
    return std::vector<Tensor>{context.grad().clone().mul_(2 * context.saved(0).item<double>())};
  });
}

TEST(Tape, SumsOverBranchesWithoutOverwritingSharedGradients) {
  const Tensor x = leaf({3});
  const Tensor y = leaf({5});
  const Tensor seed = ones({1});
  plus(plus(square(x), x), plus(x, y)).backward(seed);
  EXPECT_EQ(x.grad().item<float>(), 8);
  EXPECT_EQ(y.grad().item<float>(), 1);
  plus(y, y).backward(seed);
  EXPECT_EQ(y.grad().item<float>(), 3);
  EXPECT_EQ(seed.item<float>(), 1);
}

TEST(Tape, SurvivesAMillionEntries) {
  // Adds zero, which leaves the time to the tape.
  const auto plus_zero = [](const Tensor& input) {
    return Op("plus_zero", {input}).finish(input, {}, [](const BackwardContext& context) {
      return std::vector{context.grad()};
    });
  };
  const Tensor x = leaf({0});
  for (const bool run_backward : {false, true}) {
    Tensor total = x;
    for (int i = 0; i < 1'000'000; ++i) total = plus_zero(total);
    if (run_backward) total.backward();
  }
  EXPECT_EQ(x.grad().item<float>(), 1);
}

TEST(Tape, NoGradAndDetachCutTheTape) {
  const Tensor x = leaf({3});
  plus(square(x.detach()), x).backward();
  EXPECT_EQ(x.grad().item<float>(), 1);
  const NoGrad no_grad;
  EXPECT_FALSE(square(x).requires_grad());
}

TEST(Tape, FreesSavedTensorsWithBackwardOrWithTheOutput) {
  const Tensor x = leaf({3});
  Tensor middle = square(x);
  std::weak_ptr<Storage> storage = impl_of(middle).storage;
  const Tensor output = square(middle);
  middle = {};
  EXPECT_FALSE(storage.expired());
  output.backward();
  EXPECT_TRUE(storage.expired());
  storage = impl_of(square(x)).storage;
  EXPECT_TRUE(storage.expired());
}

TEST(Tape, RunsTwiceOnlyWhenRetained) {
  const Tensor x = leaf({3});
  const Tensor y = square(x);
  y.backward({}, {.retain_graph = true});
  y.backward();
  EXPECT_EQ(x.grad().item<float>(), 12);
  EXPECT_THAT([&] { y.backward(); }, ThrowsMessage<Error>(HasSubstr("retain_graph")));
}

TEST(Tape, AWriteToASavedTensorFailsBeforeAnyGradientChanges) {
  const Tensor x = leaf({3});
  const Tensor other = leaf({1});
  const Tensor y = plus(square(x), other);
  x.detach().fill_(4);
  EXPECT_THAT([&] { y.backward(); }, ThrowsMessage<Error>(HasSubstr("square saved")));
  EXPECT_FALSE(other.grad().defined());
}

TEST(Tape, InPlaceOpsNeedNoGrad) {
  const Tensor x = leaf({3});
  EXPECT_THAT([&] { x.mul_(2); }, ThrowsMessage<Error>(HasSubstr("NoGrad")));
  EXPECT_THAT([&] { ones({1}).add_(x); }, ThrowsMessage<Error>(HasSubstr("NoGrad")));
  const NoGrad no_grad;
  EXPECT_EQ(x.mul_(2).item<float>(), 6);
}

TEST(Tape, HookSeesTheWholeGradientBeforeEarlierOpsRun) {
  const Tensor early = leaf({2});
  const Tensor late = leaf({3});
  std::vector<float> seen;
  late.on_grad_ready([&](const Tensor& gradient) {
    seen.push_back(gradient.item<float>());
    EXPECT_FALSE(early.grad().defined());
  });
  plus(plus(square(early), late), late).backward();
  EXPECT_THAT(seen, ElementsAre(2));
}

TEST(Tape, EveryHookRunsInOrderUntilTheyAreRemoved) {
  const Tensor x = leaf({3});
  std::vector<int> calls;
  x.on_grad_ready([&, count = 0](const Tensor&) mutable { calls.push_back(++count); });
  x.on_grad_ready([&](const Tensor&) { calls.push_back(10); });
  square(x).backward();
  x.set_data(x.to(DType::Float64));
  x.on_grad_ready([&](const Tensor&) {
    x.on_grad_ready({});
    calls.push_back(20);
  });
  square(x).backward();
  square(x).backward();
  EXPECT_THAT(calls, ElementsAre(1, 10, 2, 10, 20));
}

TEST(Tape, AHandleRemovesOnlyItsOwnHook) {
  Tensor x = leaf({3});
  std::vector<int> calls;
  HookHandle first = x.on_grad_ready([&](const Tensor&) { calls.push_back(1); });
  HookHandle once;
  once = x.on_grad_ready([&](const Tensor&) {
    once.remove();
    calls.push_back(2);
  });
  HookHandle last = x.on_grad_ready([&](const Tensor&) { calls.push_back(3); });
  square(x).backward();
  x.set_data(x.to(DType::Float64));
  first.remove();
  first.remove();
  square(x).backward();
  EXPECT_THAT(calls, ElementsAre(1, 2, 3, 3));
  x = {};
  last.remove();
}

TEST(Tape, GradientTakesTheLeafsLayoutAndDtype) {
  const Tensor x = zeros({2, 3, 2, 2}).contiguous(Layout::ChannelsLast).set_requires_grad();
  x.to(DType::Float64).backward(ones(x.shape(), DType::Float64));
  EXPECT_EQ(x.grad().strides(), x.strides());
  EXPECT_EQ(x.grad().dtype(), DType::Float32);
}

TEST(Tape, SetDataReachesEveryHandle) {
  const Tensor x = leaf({3});
  const std::vector<Tensor> handles = {x};
  x.set_data(x.to(DType::Float64));
  square(handles[0]).backward();
  EXPECT_EQ(*x.grad().data<double>(), 6);
}

TEST(Tape, RejectsAMisshapenGradient) {
  Op op("broken", {leaf({1})});
  const Tensor y =
      op.finish(ones({1}), {}, [](const BackwardContext&) { return std::vector{ones({2})}; });
  EXPECT_THAT([&] { y.backward(); },
              ThrowsMessage<Error>(HasSubstr("broken returned a gradient of float32 [2]")));
}

TEST(Profiler, CountsOutermostOpsInBothDirections) {
  const Tensor x = leaf({3});
  const Profiler profiler;
  square(square(x)).backward();
  ASSERT_EQ(profiler.rows().size(), 2);
  for (const ProfileRow& row : profiler.rows()) {
    EXPECT_EQ(row.op, "square");
    EXPECT_EQ(row.arguments, "[1]");
    EXPECT_EQ(row.calls, 2);
    EXPECT_EQ(row.bytes, row.backward ? 32 : 16);
  }
  std::ostringstream table;
  table << profiler;
  EXPECT_THAT(table.str(), HasSubstr("square backward"));
}

}  // namespace
}  // namespace linnet
