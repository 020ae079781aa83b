// autograd::grad and gradient hooks, on layers whose backward passes fuse.
#include <linnet/activation.h>
#include <linnet/autograd.h>
#include <linnet/conv.h>
#include <linnet/norm.h>
#include <linnet/profiler.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using Autograd = OpTest;

/// Every tensor of a small residual network: its leaves, its activations and last its loss.
Tensors network_tensors() {
  manual_seed(2);
  Tensors all;
  for (const Shape& shape : {Shape{2, 8, 6, 6}, {16, 8, 1, 1}, {16}, {8, 16, 3, 3}}) {
    all.push_back(normal(shape).set_requires_grad());
  }
  const auto keep = [&](const Tensor& tensor) { return all.emplace_back(tensor); };
  Tensor x = keep(conv2d(all[0], all[1]));
  x = keep(batch_norm(x, all[2], {}, {}, {}, {.training = true}));
  x = keep(relu6(x));
  x = keep(conv2d(x, all[3], {}, {.padding = 1}));
  keep(sum(pow(x + all[0], 2)));
  return all;
}

TEST_F(Autograd, GradAndHooksGiveEachTensorWhatBackwardDoes) {
  const Tensors expected = network_tensors();
  for (const Tensor& tensor : expected) tensor.retain_grad();
  expected.back().backward();
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const Tensors all = network_tensors();
    EXPECT_TRUE(matches(autograd::grad(all.back(), all[i], {}, {.retain_graph = true})[0],
                        expected[i].grad(), 1e-9))
        << i;
    // An earlier input makes the ops behind this one run too.
    EXPECT_TRUE(all_match(autograd::grad(all.back(), {all[i], all[1]}, {}, {.retain_graph = true}),
                          {expected[i].grad(), expected[1].grad()}, 1e-9))
        << i;
    for (const Tensor& tensor : all) EXPECT_FALSE(tensor.grad().defined());

    Tensor seen;
    all[i].register_hook([&](const Tensor& gradient) { seen = gradient; });
    all.back().backward();
    EXPECT_TRUE(matches(seen, expected[i].grad(), 1e-9)) << i;
  }
}

TEST_F(Autograd, GradRunsOnlyTheOpsThatLeadToItsInputs) {
  const Tensor x = floats({1, 2}).set_requires_grad();
  const Tensor features = exp(x);
  const Tensor loss = sum(features * features + sin(x));
  const Profiler profiler;
  EXPECT_TRUE(matches(autograd::grad(loss, features)[0], 2 * features));
  for (const ProfileRow& row : profiler.rows()) {
    EXPECT_FALSE(row.backward && (row.op == "exp" || row.op == "sin")) << row.op;
  }
  EXPECT_REFUSED(autograd::grad(loss, features), "backward", "retain_graph");
  EXPECT_TRUE(matches(autograd::grad(features, x, ones({2}))[0], features));
}

TEST_F(Autograd, GradSumsOverOutputsThatMayDependOnEachOther) {
  const Tensor x = floats({1, 2}).set_requires_grad();
  const Tensor y = 3 * x;
  const Tensor seed = floats({1, 10});
  const Tensors gradients = autograd::grad({sum(y * y), y, x}, {x, y}, {{}, seed, seed});
  EXPECT_TRUE(all_match(gradients, {floats({22, 76}), floats({7, 22})}));
  autograd::grad(x, x, seed)[0].zero_();
  EXPECT_TRUE(matches(seed, floats({1, 10})));
}

TEST_F(Autograd, GradNamesWhatItCannotDifferentiate) {
  const Tensor x = ones({2}).set_requires_grad();
  const Tensor unused = ones({2}).set_requires_grad();
  const Tensor loss = sum(x * x);
  EXPECT_REFUSED(autograd::grad(loss, {x, unused}), "autograd::grad", "input 1", "allow_unused");
  EXPECT_REFUSED(autograd::grad(loss, ones({2})), "autograd::grad", "does not require");
  EXPECT_REFUSED(autograd::grad(2 * x, x), "autograd::grad", "2 elements");
  EXPECT_REFUSED(autograd::grad(loss, x, {loss, loss}), "autograd::grad", "2 grad_outputs");
  EXPECT_TRUE(
      all_match(autograd::grad(loss, {x, unused}, {}, {.allow_unused = true}), {2 * x, {}}));
}

TEST_F(Autograd, AHookMayReplaceTheGradientUntilItIsRemoved) {
  const Tensor x = floats({1}).set_requires_grad();
  const Tensor y = 2 * x;
  const auto gradient = [&] { return autograd::grad(y + y, x, {}, {true})[0].item<float>(); };
  HookHandle reversal = y.register_hook([](const Tensor& grad) { return -grad; });
  HookHandle shift = y.register_hook([](const Tensor& grad) { return grad + 10; });
  EXPECT_EQ(gradient(), 16);
  reversal.remove();
  EXPECT_EQ(gradient(), 24);
  shift.remove();
  x.register_hook([](const Tensor&) { return ones({2}); });
  EXPECT_REFUSED(gradient(), "backward", "hook", "[2]");
  EXPECT_REFUSED(ones({1}).register_hook([](const Tensor&) {}), "register_hook");
}

}  // namespace
}  // namespace linnet::test
