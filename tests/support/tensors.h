#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <linnet/gradcheck.h>
#include <linnet/random.h>
#include <linnet/runtime.h>
#include <linnet/view.h>

#include <cmath>
#include <functional>
#include <limits>
#include <string>
#include <vector>

// What the tests of differentiable functions share.
namespace linnet::test {

using Tensors = std::vector<Tensor>;
using Function = std::function<Tensor(const Tensors&)>;
using Values = std::vector<double>;

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Seeds the random numbers, and puts the process-wide settings back after the test.
class OpTest : public testing::Test {
 protected:
  void SetUp() override { manual_seed(1); }
  void TearDown() override {
    set_num_threads(threads_);
    set_isa(isa_);
    set_fusion(true);
  }

 private:
  int threads_ = num_threads();
  Isa isa_ = active_isa();
};

inline Tensor doubles(const Values& values, const Shape& shape) {
  return from_vector(values, shape);
}
inline Tensor floats(const Values& values, const Shape& shape) {
  return doubles(values, shape).to(DType::Float32);
}
inline Tensor floats(const Values& values) { return floats(values, {std::ssize(values)}); }
inline Tensor labels(const Shape& values) { return from_vector(values); }
inline Tensor normal(const Shape& shape) { return randn(shape, DType::Float64); }
/// Sums of products of these are exact in float32, in any order.
inline Tensor small_integers(const Shape& shape) { return randint(-3, 4, shape, DType::Float32); }

inline std::int64_t pick(Generator& generator, const Shape& choices) {
  return choices[generator.below(std::ssize(choices))];
}

/// The same values with a gap after each.
inline Tensor with_gaps(const Tensor& tensor) {
  Shape wide = tensor.shape();
  wide.back() *= 2;
  return slice(full(wide, 99, tensor.dtype()), -1, 1, wide.back(), 2).copy_(tensor.detach());
}

/// Equal shapes, and each |actual - expected| <= tolerance * max(1, |expected|). NaN equals NaN.
inline testing::AssertionResult matches(const Tensor& actual, const Tensor& expected,
                                        double tolerance = 0) {
  if (actual.defined() != expected.defined()) return testing::AssertionFailure() << "one is none";
  if (!actual.defined()) return testing::AssertionSuccess();
  if (actual.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << fmt::format("shape {}, expected {}", actual.shape(), expected.shape());
  }
  const Tensor first = actual.detach().to(DType::Float64).contiguous();
  const Tensor second = expected.detach().to(DType::Float64).contiguous();
  const auto* got = first.data<double>();
  const auto* want = second.data<double>();
  for (std::int64_t i = 0, count = first.numel(); i < count; ++i) {
    if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
    if (std::isfinite(want[i]) &&
        std::abs(got[i] - want[i]) <= tolerance * std::max(1.0, std::abs(want[i]))) {
      continue;
    }
    return testing::AssertionFailure() << fmt::format("element {} of {} is {}, expected {}", i,
                                                      actual.shape(), got[i], want[i]);
  }
  return testing::AssertionSuccess();
}

inline testing::AssertionResult all_match(const Tensors& actual, const Tensors& expected,
                                          double tolerance = 0) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "counts differ";
  for (std::size_t i = 0; i < actual.size(); ++i) {
    testing::AssertionResult result = matches(actual[i], expected[i], tolerance);
    if (!result) return result << ", in tensor " << i;
  }
  return testing::AssertionSuccess();
}

/// Runs gradcheck once for each subset of the inputs that could want a gradient.
inline testing::AssertionResult gradients_hold(const Function& function, const Tensors& inputs) {
  for (unsigned subset = 1; subset < 1U << inputs.size(); ++subset) {
    Tensors leaves;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      leaves.push_back(inputs[i].detach().set_requires_grad((subset >> i & 1U) != 0));
    }
    const GradcheckResult result = gradcheck(function, leaves);
    if (!result.ok) return testing::AssertionFailure() << result.message << ", subset " << subset;
  }
  return testing::AssertionSuccess();
}

/// The output, then the gradient of each input, given the output's.
inline Tensors output_and_gradients(const Function& function, const Tensors& inputs,
                                    const Tensor& grad, Layout layout = Layout::RowMajor) {
  Tensors leaves;
  for (const Tensor& input : inputs) {
    leaves.push_back(input.detach().contiguous(layout).set_requires_grad());
  }
  Tensors results = {function(leaves)};
  results[0].backward(grad.contiguous(layout));
  for (const Tensor& leaf : leaves) results.push_back(leaf.grad());
  return results;
}

/// Calls `body` in both layouts, on each instruction set, at 1, 2 and 7 threads, and then once at
/// 64. The layouts alternate, so every pair of settings meets. Stops at the test's first failure.
inline void for_each_setting(const std::function<void(Layout)>& body) {
  bool channels_last = false;
  for (const Isa isa : supported_isas()) {
    for (const int threads : {1, 2, 7, 64}) {
      if (threads == 64 && isa != supported_isas().back()) continue;
      // These two run the loops of another set, with one instruction changed.
      if ((isa == Isa::AvxVnni || isa == Isa::DotProd) && (threads == 1 || threads == 7)) continue;
      if (testing::Test::HasFailure()) return;
      channels_last = !channels_last;
      SCOPED_TRACE(fmt::format("{}, {} threads, {}", to_string(isa), threads,
                               channels_last ? "channels-last" : "row-major"));
      set_isa(isa);
      set_num_threads(threads);
      body(channels_last ? Layout::ChannelsLast : Layout::RowMajor);
    }
  }
}

/// Whether `call` throws an Error whose message starts with the first part and has all the others.
inline testing::AssertionResult refuses(const std::function<void()>& call,
                                        const std::vector<std::string>& parts) {
  try {
    call();
  } catch (const Error& error) {
    const std::string message = error.what();
    bool complete = message.starts_with(parts[0] + ":");
    for (const std::string& part : parts) complete &= message.find(part) != std::string::npos;
    return testing::AssertionResult(complete) << "the message is: " << message;
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace linnet::test

#define EXPECT_REFUSED(call, ...) \
  EXPECT_TRUE(::linnet::test::refuses([&] { (void)(call); }, {__VA_ARGS__}))
