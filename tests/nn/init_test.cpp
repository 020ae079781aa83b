#include <linnet/arithmetic.h>
#include <linnet/init.h>
#include <linnet/reduction.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

class Init : public OpTest {
 protected:
  /// The mean and the standard deviation must be within 2% of that deviation.
  void expect_moments(double expected_mean, double deviation) const {
    const Tensor values = weight_.to(DType::Float64);
    EXPECT_NEAR(mean(values).item<double>(), expected_mean, 0.02 * deviation);
    EXPECT_NEAR(std::sqrt(var(values).item<double>()), deviation, 0.02 * deviation);
  }

  void expect_within(double low, double high) const {
    EXPECT_GE(min(weight_).item<double>(), low - 1e-7);
    EXPECT_LE(max(weight_).item<double>(), high + 1e-7);
  }

  Tensor weight_ = full({200, 50, 2, 2}, kNan).set_requires_grad();
};

TEST_F(Init, ConstantsFillAParameterWithoutNoGrad) {
  nn::init::constant_(weight_, 3);
  EXPECT_TRUE(matches(weight_, full(weight_.shape(), 3)));
  nn::ones_(weight_);
  nn::zeros_(weight_[1]);
  EXPECT_TRUE(matches(sum(weight_), full({}, 199 * 200)));
  EXPECT_TRUE(weight_.requires_grad());
}

TEST_F(Init, NormalAndUniformHaveTheirMoments) {
  nn::normal_(weight_);
  expect_moments(0, 1);
  nn::normal_(weight_, 3, 0.02);
  expect_moments(3, 0.02);
  nn::uniform_(weight_, -1, 5);
  expect_moments(2, std::sqrt(3));
  expect_within(-1, 5);
}

// The moments are those of the exact distributions.
TEST_F(Init, TruncatedNormalHasItsMomentsInAnyRange) {
  struct Row {
    nn::TruncNormalOptions options;
    double mean;
    double deviation;
  };
  for (const Row& row : {Row{{}, 0, 0.8796},
                         {{.std = 0.02}, 0, 0.02},
                         {{1, 2, 1, kInf}, 2.5958, 1.2056},
                         {{0, 1, -0.5, 1}, 0.2066, 0.4157},
                         {{0, 1, -kInf, -10}, -10.0981, 0.0972}}) {
    nn::trunc_normal_(weight_, row.options);
    expect_moments(row.mean, row.deviation);
    expect_within(row.options.a, row.options.b);
  }
}

TEST_F(Init, XavierScalesByBothFans) {
  nn::xavier_normal_(weight_);
  expect_moments(0, std::sqrt(2.0 / 1000));
  nn::xavier_uniform_(weight_, 3);
  expect_moments(0, 3 * std::sqrt(2.0 / 1000));
  expect_within(-3 * std::sqrt(6.0 / 1000), 3 * std::sqrt(6.0 / 1000));
}

TEST_F(Init, RefusesBadInput) {
  EXPECT_REFUSED(nn::zeros_({}), "zeros_");
  EXPECT_REFUSED(nn::normal_(weight_, {.std = -1}), "normal_", "std is -1");
  EXPECT_REFUSED(nn::uniform_(weight_, 2, 1), "uniform_", "a is 2");
  EXPECT_REFUSED(nn::trunc_normal_(weight_, {.a = 3}), "trunc_normal_", "a is 3");
  EXPECT_REFUSED(nn::xavier_uniform_(empty({3})), "xavier_uniform_", "[3]");
}

}  // namespace
}  // namespace linnet::test
